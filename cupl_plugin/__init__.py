"""LLM-written prompt banks for clip_benchmark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"
__all__ = [
    "DEFAULT_MODEL",
    "DEFAULT_PRETRAINED",
    "Classifier",
    "Prediction",
    "zero_shot_classifier",
]

DEFAULT_MODEL = "ViT-B-32-quickgelu"
DEFAULT_PRETRAINED = "openai"
_SLOW_TO_IMPORT = {"Classifier": "model", "Prediction": "model", "zero_shot_classifier": "drop_in"}

if TYPE_CHECKING:
    from cupl_plugin.classifier.drop_in import zero_shot_classifier
    from cupl_plugin.classifier.model import Classifier, Prediction


def __getattr__(name: str) -> Any:
    if name in _SLOW_TO_IMPORT:
        return getattr(import_module(f"cupl_plugin.classifier.{_SLOW_TO_IMPORT[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
