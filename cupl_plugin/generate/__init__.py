"""Banks written by an LLM, with every reply kept."""

from cupl_plugin.generate.asker import DryRun
from cupl_plugin.generate.llm import LlmSpec
from cupl_plugin.generate.run import Classes, classes_of, generate

__all__ = ["Classes", "DryRun", "LlmSpec", "classes_of", "generate"]
