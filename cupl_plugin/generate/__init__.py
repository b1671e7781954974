"""Banks written by an LLM, with every reply kept."""

from cupl_plugin.datasets import Classes, classes_of
from cupl_plugin.generate.llm import Backend, Reply, Request
from cupl_plugin.generate.plan import DryRun
from cupl_plugin.generate.run import generate
from cupl_plugin.settings import LlmSpec

__all__ = ["Backend", "Classes", "DryRun", "LlmSpec", "Reply", "Request", "classes_of", "generate"]
