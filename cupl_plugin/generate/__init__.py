"""Banks written by an LLM, with every reply kept."""

from cupl_plugin.generate.asking import DryRun
from cupl_plugin.generate.generating import Classes, classes_of, generate
from cupl_plugin.generate.llm import LlmSpec

__all__ = ["Classes", "DryRun", "LlmSpec", "classes_of", "generate"]
