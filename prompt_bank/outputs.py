"""What a command may write: only over what cupl wrote, and never over or inside its inputs."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from prompt_bank.errors import CuplError
from prompt_bank.files import AnyPath

Objection = Callable[[Path], str | None]  # Why an existing file must stay, if it must.
FORCE_HINT = ", or pass --force to replace it"
NOT_OURS = "was not written by cupl"


def opens_with(*openings: str, within: int = 0) -> Objection:
    """Accepts a file that has one of these texts in its first `within` bytes, or at its start."""

    def check(path: Path) -> str | None:
        with path.open("rb") as file:
            head = file.read(4096).replace(b"\r\n", b"\n")
        found = any(0 <= head.find(opening.encode()) <= within for opening in openings)
        return None if found else NOT_OURS

    return check


def _identity(path: AnyPath) -> tuple[int, int] | None:
    """The file itself, so that neither links nor letter case can hide it."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def keep_apart(targets: Iterable[AnyPath], inputs: Iterable[AnyPath | None]) -> None:
    sources = {_identity(source): source for source in inputs if source}
    sources.pop(None, None)
    for target in targets:
        whole = Path(os.path.realpath(target))
        for place in (whole, *whole.parents):
            if source := sources.get(_identity(place)):
                where = f"inside {source}, a folder" if place.is_dir() else "a file"
                raise CuplError(f"{target} is {where} that this command reads: write elsewhere")


def _obstacle(path: Path, objection: Objection, force: bool) -> str | None:
    if file := next((p for p in path.parents if p.exists() and not p.is_dir()), None):
        raise CuplError(f"cannot write {path}: {file} is not a folder")
    if path.exists() and not path.is_file():
        raise CuplError(f"cannot write {path}: it is not a plain file")
    if force or not path.exists() or not os.path.getsize(path):
        return None
    return objection(path)


def claim(
    targets: Mapping[Any, Objection], inputs: Iterable[AnyPath | None] = (), force: bool = False
) -> None:
    """Call before any work. `force` overrides an objection, but never harms an input."""
    keep_apart(targets, inputs)
    found = {path: _obstacle(Path(path), check, force) for path, check in targets.items()}
    if causes := [f"{path} {cause}" for path, cause in found.items() if cause]:
        raise CuplError(f"{'; '.join(causes)}: move it away{FORCE_HINT}")
