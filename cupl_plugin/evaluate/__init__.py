"""Scoring banks: on a dataset, on single images, or through the stock CLI."""

from cupl_plugin.evaluate.classifying import classify
from cupl_plugin.evaluate.exporting import export
from cupl_plugin.evaluate.running import EvalOptions, evaluate

__all__ = ["EvalOptions", "classify", "evaluate", "export"]
