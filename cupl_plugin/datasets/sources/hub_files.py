"""Dataset repositories on the Hugging Face Hub: its library brings tokens, retries and a cache."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

from cupl_plugin import progress
from cupl_plugin.cache import Store, key_of
from cupl_plugin.datasets.sources.web_files import Unreachable, may_pass, patiently
from prompt_bank import CuplError

_HUB = "https://huggingface.co"
_REPO, _FOLDER = r"(?P<repo>[\w.-]+/[\w.-]+)", r"(?:/(?P<folder>[^@]*))?"
_NAMES = (
    rf"hf:{_REPO}{_FOLDER}(?:@(?P<revision>.+))?",
    rf"hf://datasets/{_REPO}(?:@(?P<revision>[^/]+))?{_FOLDER}",
)
_PAGE = rf"/datasets/{_REPO}(?:/(?:tree|resolve|raw|blob)/(?P<revision>[^/]+){_FOLDER})?/?"


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")


@dataclass(frozen=True)
class Repository:
    repo: str
    folder: str
    revision: str
    cache_dir: str | None

    @classmethod
    def at(cls, name: str, cache_dir: str | None) -> Self | None:
        """For `hf:OWNER/NAME[/FOLDER][@REVISION]`, or a dataset's address on the Hub."""
        pages = [re.escape(host) + _PAGE for host in (_HUB, _endpoint())]
        found = next(filter(None, (re.fullmatch(own, name) for own in (*_NAMES, *pages))), None)
        if not found:
            return None
        folder, revision = (found["folder"] or "").strip("/"), unquote(found["revision"] or "main")
        return cls(found["repo"], folder, revision, cache_dir)

    @property
    def _where(self) -> dict[str, Any]:
        return {"repo_type": "dataset", "revision": self.revision}

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        from huggingface_hub.errors import RevisionNotFoundError

        try:
            yield
        except RevisionNotFoundError:
            raise CuplError(f"hf:{self.repo} has no revision {self.revision!r}") from None
        except Exception as error:  # The library and its HTTP client each have their own.
            reply = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
            status = getattr(reply, "status_code", None)
            if status in (401, 403, 404):
                raise CuplError(
                    f"the Hub refuses hf:{self.repo} ({status}): check the name. If it is gated or "
                    "private, accept its terms, and run `hf auth login` or set HF_TOKEN"
                ) from None
            kind = (
                Unreachable if may_pass(status) and not isinstance(error, ValueError) else CuplError
            )
            cause = " ".join(str(error.__cause__ or error).split())[:300]
            raise kind(f"cannot fetch hf:{self.repo} from the Hub: {cause}") from None

    def _listed(self) -> list[str]:
        from huggingface_hub import HfApi

        with self._reporting():
            # Unlike the listing of the tree, this fails at once where there is no network.
            api = HfApi(_endpoint())
            found = api.dataset_info(self.repo, revision=self.revision, timeout=30).siblings or []
            return [own.rfilename for own in found] or api.list_repo_files(self.repo, **self._where)

    def names(self) -> list[str]:
        """The files below its folder; as last seen, if the Hub cannot be reached."""
        store, key = Store("notes"), key_of("hub", _endpoint(), self.repo, self.revision)
        kept = [value.decode().split("\0") for _, value in store.get([key])]
        try:
            names = self._listed() if kept else patiently(self._listed)
            store.put([(key, "\0".join(names).encode())])
        except Unreachable as error:
            if not kept:
                raise
            progress.note(f"Using the copies kept from an earlier run: {error}")
            names = kept[0]
        start = posixpath.join(self.folder, "")
        return sorted(name.removeprefix(start) for name in names if name.startswith(start))

    def locate(self, name: str) -> Path | None:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

        file, where = (
            posixpath.join(self.folder, name),
            {**self._where, "cache_dir": self.cache_dir},
        )
        with self._reporting():
            # Neither a path nor None: the revision last seen has no such file.
            if not isinstance(try_to_load_from_cache(self.repo, file, **where), str | None):
                return None
            try:
                return Path(hf_hub_download(self.repo, file, endpoint=_endpoint(), **where))
            except RemoteEntryNotFoundError:
                return None
