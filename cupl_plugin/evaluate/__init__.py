"""Scoring banks: on a dataset, on single images, or through the stock CLI."""

from cupl_plugin.classifier.run import classify
from cupl_plugin.evaluate.run import evaluate
from cupl_plugin.export import export
from cupl_plugin.settings import EvalOptions

__all__ = ["EvalOptions", "classify", "evaluate", "export"]
