"""Files as a manifest names them: with backslashes, in another case, or without a suffix."""

import os
import re
import unicodedata
from functools import cache

from cupl_plugin.datasets.pictures import MEDIA_SUFFIXES


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class FileFinder:
    """Lists each folder once, which costs far less than a look at each file."""

    def __init__(self, base: str) -> None:
        self._base = base or "."
        self._listing, self._spellings = cache(self._list), cache(self._spell)
        self._folder, self._shown_folder = cache(self._find_folder), cache(self._show_folder)

    def _list(self, folder: str) -> set[str]:
        return set(os.listdir(folder)) if os.path.isdir(folder) else set()

    def _spell(self, folder: str) -> dict[str, str | None]:
        """Each entry by its looser spellings; None where two entries share one."""
        spellings: dict[str, str | None] = {}
        for name in self._listing(folder):
            folded = _folded(name)
            stem = os.path.splitext(folded)[0] if folded.endswith(MEDIA_SUFFIXES) else folded
            for key in {folded, stem}:
                spellings[key] = None if key in spellings else name
        return spellings

    def _entry(self, folder: str, name: str) -> str | None:
        return name if name in self._listing(folder) else self._spellings(folder).get(_folded(name))

    def _find_folder(self, written: str) -> str | None:
        whole = os.path.join(self._base, os.path.expanduser(written))
        if os.path.isdir(whole):  # After a link, `..` leads elsewhere than it reads.
            plain = os.path.normpath(whole)
            is_same = os.path.isdir(plain) and os.path.samefile(plain, whole)
            return plain if is_same else os.path.realpath(whole)
        folder = os.sep
        for part in os.path.abspath(whole).split(os.sep)[1:]:
            folder = os.path.join(folder, self._entry(folder, part) or part)
        if not os.path.isdir(folder):
            return None
        return folder if os.path.isabs(whole) else os.path.relpath(folder)

    def find(self, written: str) -> str | None:
        head, slash, tail = written.replace("\\", "/").rpartition("/")
        folder = self._folder(head or slash)
        name = folder and self._entry(folder, tail)
        return f"{folder}/{name}" if name else None

    def _show_folder(self, written: str) -> str:
        if not re.match(r"[/~]|\.\.(/|$)|\w+:", written):
            return written
        inside = os.path.relpath(os.path.join(self._base, written), self._base)
        return os.path.basename(written) if re.match(r"\.\.|~|\w+:", inside) else inside

    def shown(self, written: str) -> str:
        """A name that may be stored: with no more than one folder from outside the base."""
        head, _, tail = written.replace("\\", "/").rpartition("/")
        folder = self._shown_folder(head)
        return tail if folder in ("", ".", "..") else f"{folder}/{tail}"
