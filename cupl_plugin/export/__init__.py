"""A classifier in a form that runs without cupl: for the stock CLI, as vectors, or as ONNX."""

from cupl_plugin.export.run import FORMATS, Export, export

__all__ = ["FORMATS", "Export", "export"]
