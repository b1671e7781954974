"""The names of splits, in folders, file names and columns."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from prompt_bank.errors import CuplError, quoted
from prompt_bank.tables import heading

_KINDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
    "trainval": "trainval",
}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d]+", heading(name))


def is_split(name: str) -> bool:
    return heading(name) in _KINDS


def kind_of(name: str) -> str | None:
    """`Testing`, `seg_test` and `test2017` are all `test`."""
    kinds = {_KINDS[word] for word in _words(name) if word in _KINDS}
    return kinds.pop() if len(kinds) == 1 else None


def rest_of(name: str) -> str:
    return " ".join(word for word in _words(name) if word not in _KINDS)


def chosen(names: Iterable[str], wanted: str, source: object) -> list[str]:
    """The spellings of the wanted split among `names`."""
    names = sorted(set(names))
    alike = [name for name in names if is_split(wanted) and kind_of(name) == kind_of(wanted)]
    found = [name for name in names if name.lower() == wanted.lower()]
    found += [name for name in alike if is_split(name) and name not in found]
    if not found and len(alike) != 1:
        cause = "several splits like" if alike else "no split"
        raise CuplError(
            f"{source} has {cause} {wanted!r}: pass --split, one of {quoted(names[:10])}"
        )
    return found or alike


def named_by_file(path: Path, stem: str, split: str) -> tuple[str, str]:
    """A dataset's name and split. `birds/data/test.csv` is the test split of birds."""
    if not is_split(stem):
        return stem, kind_of(stem) or split
    folder = Path(os.path.abspath(path)).parent
    folder = folder.parent if folder.name == "data" else folder
    is_personal = folder == Path.home() or Path.cwd().is_relative_to(folder)
    return stem if is_personal else folder.name, stem
