"""LLM-written prompt banks for clip_benchmark."""

from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["DEFAULT_MODEL", "DEFAULT_PRETRAINED", "zero_shot_classifier"]

DEFAULT_MODEL = "ViT-B-32-quickgelu"
DEFAULT_PRETRAINED = "openai"

if TYPE_CHECKING:
    from cupl_plugin.classifier.drop_in import zero_shot_classifier


def __getattr__(name: str) -> Any:
    # Imported on first use, because it loads torch.
    if name == "zero_shot_classifier":
        from cupl_plugin.classifier.drop_in import zero_shot_classifier

        return zero_shot_classifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
