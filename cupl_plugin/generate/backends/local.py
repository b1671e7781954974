"""A Hugging Face model in this process. It loads only when a reply is missing from the cache."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cupl_plugin.cache import file_keys, files_under, key_of
from cupl_plugin.generate.llm import Deliver, Enough, Request
from cupl_plugin.settings import LlmSpec
from prompt_bank import CuplError

if TYPE_CHECKING:
    from cupl_plugin.generate.backends.hf_model import HfModel


def _hub_revision(name: str, wanted: str | None, offline: bool) -> str:
    """The commit already on this machine, if any: a new upload must not outdate the replies."""
    import huggingface_hub as hub

    try:
        config = hub.try_to_load_from_cache(name, "config.json", revision=wanted)
        if not isinstance(config, str):
            config = hub.hf_hub_download(
                name, "config.json", revision=wanted, local_files_only=offline
            )
    except Exception as error:  # The hub's client has errors of its own.
        cause = " ".join(str(error).split())[:300]
        raise CuplError(f"hf:{name} is no folder, and cannot be fetched: {cause}") from None
    return Path(config).parent.name


def folder_revision(folder: str) -> str:
    return key_of([key.hex() for key in file_keys(files_under(folder))]).hex()


class LocalModel:
    def __init__(self, name: str, spec: LlmSpec, device: str | None) -> None:
        if spec.base_url:
            raise CuplError("--base_url is for openai:MODEL; hf:MODEL runs in this process")
        self.spec, self.device = spec, device
        self.revision: str | None
        if os.path.isdir(name):
            self.source, self.commit = name, None
            self.label = f"hf:{Path(name).resolve().name}"
            self.revision = folder_revision(name)
        else:
            self.source, _, wanted = name.partition("@")
            self.label = f"hf:{self.source}"
            self.revision = self.commit = _hub_revision(self.source, wanted or None, spec.offline)
        self.identity: list[str | None] = ["hf", self.revision, spec.endpoint]
        self.identity += ["bf16"] * spec.llm_bf16

    @cached_property
    def model(self) -> "HfModel":
        from cupl_plugin.generate.backends.hf_model import HfModel

        return HfModel(
            self.source, self.commit, self.spec.endpoint, self.device, self.spec.llm_bf16
        )

    def complete(self, requests: Sequence[Request], deliver: Deliver, enough: Enough) -> None:
        from cupl_plugin.generate.backends.batching import complete

        complete(self.model, requests, deliver, enough, self.spec.concurrency)
