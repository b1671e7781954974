"""Scoring banks: on a dataset, on single images, or through the stock CLI."""

from cupl_plugin.classifier.run import classify
from cupl_plugin.evaluate.run import EvalOptions, evaluate
from cupl_plugin.export.stock_cli import export

__all__ = ["EvalOptions", "classify", "evaluate", "export"]
