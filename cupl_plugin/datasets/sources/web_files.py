"""Files on a plain HTTP server, kept so that a run does without it."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from cupl_plugin import progress
from cupl_plugin.cache import download_path, key_of
from prompt_bank import CuplError, files
from prompt_bank.privacy import public_url

_PAUSES = (0.2, 1.0, 3.0)
_ABSENT = "absent"
Value = TypeVar("Value")


class Unreachable(CuplError):
    """A failure that may pass."""


def may_pass(status: int | None) -> bool:
    return status is None or status in (408, 429) or status >= 500


def patiently(attempt: Callable[[], Value]) -> Value:
    for pause in _PAUSES:
        try:
            return attempt()
        except Unreachable:
            time.sleep(pause)
    return attempt()


class Server:
    def __init__(self, root: str, cache_dir: str | None) -> None:
        self._root, self._cache_dir, self._is_down = root.rstrip("/"), cache_dir, False

    def _path(self, key: bytes, suffix: str) -> Path:
        path = download_path(key, suffix)
        return Path(self._cache_dir, path.name) if self._cache_dir else path

    def _download(self, url: str) -> Path | None:
        """A local copy, fetched again when the server's copy has changed."""
        import http.client
        import urllib.request

        try:
            with urllib.request.urlopen(url, timeout=60) as reply:
                marks = [reply.headers[own] for own in ("ETag", "Last-Modified", "Content-Length")]
                path = self._path(key_of(url, marks), Path(url).suffix)
                if not (path.exists() and any(marks[:2]) and path.suffix == ".tar"):
                    with files.replacing(path) as file:
                        shutil.copyfileobj(reply, file)
                        if marks[2] and file.tell() != int(marks[2]):
                            raise OSError("the download was cut short")
                return path
        except (ValueError, http.client.InvalidURL):
            raise CuplError(f"cannot fetch {public_url(url)}: it is no plain URL") from None
        except (OSError, http.client.HTTPException) as error:
            if (status := getattr(error, "code", None)) == 404:
                return None
            kind = Unreachable if may_pass(status) else CuplError
            raise kind(f"cannot fetch {public_url(url)}: {error}") from None

    def locate(self, name: str) -> Path | None:
        url = f"{self._root}/{name}"
        latest = self._path(key_of("latest", url), ".txt")
        kept = files.read_text(latest) if latest.exists() else ""
        copy = None if kept == _ABSENT else latest.parent / kept
        if copy and not copy.is_file():
            path = patiently(lambda: self._download(url))
        elif self._is_down:
            return copy
        else:
            try:
                path = self._download(url)
            except Unreachable as error:
                progress.note(f"Using the copies kept from an earlier run: {error}")
                self._is_down = True
                return copy
        if (now := path.name if path else _ABSENT) != kept:
            files.write(latest, now)
        return path
