"""The LLMs that can write a bank."""

from cupl_plugin.generate.llm import Backend
from cupl_plugin.settings import LlmSpec
from prompt_bank import CuplError


def backend_for(spec: LlmSpec, first_endpoint: str, device: str | None) -> Backend:
    kind, _, model = spec.name.partition(":")
    if kind == "hf" and model:
        from cupl_plugin.generate.backends.local import LocalModel

        return LocalModel(model, spec, device)
    if kind == "openai" and model:
        from cupl_plugin.generate.backends.service import Service

        return Service(model, spec, first_endpoint)
    raise CuplError(f"--llm must be hf:MODEL or openai:MODEL, not {spec.name!r}")
