"""The folder of an export, which lists the files that cupl wrote there by their hashes."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from prompt_bank import CuplError, files, outputs

_LISTING = ".cupl-export"


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_unlisted_export(folder: Path) -> bool:
    """Release 0.1.0 kept no list. It wrote these two files to the byte like this, under one key."""
    try:
        texts = [files.read_text(folder / name) for name in ("templates.json", "classnames.json")]
        templates, names = values = [json.loads(text) for text in texts]
        ((key, sentences),) = templates.items()
        agree = names.keys() == {key} and list(sentences.keys()) == list(dict.fromkeys(names[key]))
        return bool(agree and texts == [files.json_text(value) for value in values])
    except (CuplError, ValueError, AttributeError, TypeError):
        return False


class Folder:
    def __init__(self, path: Path, inputs: Sequence[str], force: bool) -> None:
        self.path, self.inputs, self.force = path, inputs, force
        listing = path / _LISTING
        lines = files.nonblank_lines(files.read_text(listing)) if listing.is_file() else []
        self.listed = {name: mark for mark, _, name in (line.partition("  ") for line in lines)}

    def holds(self, name: str) -> bool:
        """Whether the file is as cupl wrote it."""
        return (self.path / name).is_file() and self.listed.get(name) in (
            _hash(self.path / name),
            "unfinished",
        )

    def _objection(self, path: Path) -> str | None:
        name = path.relative_to(self.path).as_posix()
        if name in self.listed:
            return None if self.holds(name) else "was changed since cupl wrote it"
        shards = list(self.path.glob("dataset/*/0.tar"))
        copied = shards and not any(map(outputs.opens_with("s00000000."), shards))
        was_written = name in ("templates.json", "classnames.json") or (copied and "/" in name)
        return None if was_written and _is_unlisted_export(self.path) else outputs.NOT_OURS

    def claim(self, names: Iterable[str]) -> None:
        targets = dict.fromkeys((self.path / name for name in names), self._objection)
        outputs.claim(targets, self.inputs, self.force)

    def note(self, marks: dict[str, str]) -> None:
        self.listed |= marks
        lines = (f"{mark}  {name}\n" for name, mark in sorted(self.listed.items()))
        files.write(self.path / _LISTING, "".join(lines))

    @contextmanager
    def writing(self, names: Sequence[str]) -> Iterator[None]:
        """Lists the files first, so that a retry after a kill may replace them."""
        self.note(dict.fromkeys(names, "unfinished"))
        try:
            yield
        finally:
            paths = {name: self.path / name for name in names}
            self.note({n: _hash(path) if path.is_file() else "absent" for n, path in paths.items()})
