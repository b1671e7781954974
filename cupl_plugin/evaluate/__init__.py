"""Scoring banks: on a dataset, on single images, or through the stock CLI."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cupl_plugin.settings import EvalOptions

__all__ = ["EvalOptions", "classify", "evaluate", "export"]
_SLOW_TO_IMPORT = {"classify": "classifier.run", "evaluate": "evaluate.run", "export": "export"}

if TYPE_CHECKING:
    from cupl_plugin.classifier.run import classify
    from cupl_plugin.evaluate.run import evaluate
    from cupl_plugin.export import export


def __getattr__(name: str) -> Any:
    if name in _SLOW_TO_IMPORT:
        return getattr(import_module(f"cupl_plugin.{_SLOW_TO_IMPORT[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
