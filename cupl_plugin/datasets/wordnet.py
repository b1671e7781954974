"""Definitions from WordNet 3.0's database files."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from prompt_bank import CuplError, files

_PARTS = ("noun", "adj", "verb")


class Sense(NamedTuple):
    word: str
    part: str
    definition: str


class WordNet:
    def __init__(self, folder: str | None = None) -> None:
        self.folder = Path(folder or os.environ.get("WNSEARCHDIR") or "/usr/share/wordnet")
        if (self.folder / "dict").is_dir():
            self.folder /= "dict"
        if not (self.folder / "data.noun").is_file():
            raise CuplError(
                f"no WordNet database in {self.folder}: install Debian's wordnet-base, "
                "or name its folder with --wordnet_dir or WNSEARCHDIR"
            )

    def _at(self, part: str, offset: str) -> Sense | None:
        with (self.folder / f"data.{part}").open("rb") as data:
            data.seek(int(offset))
            line = data.readline().decode()
        if not line.startswith(f"{offset} "):
            return None
        fields, _, gloss = line.partition(" | ")
        definition = re.split(r'[;:]\s*"', gloss)[0].strip(" ;\r\n")  # Examples follow in quotes.
        return Sense(fields.split()[4].replace("_", " "), part, definition)

    @cached_property
    def _first_senses(self) -> dict[str, tuple[str, str]]:
        senses: dict[str, tuple[str, str]] = {}
        for part in _PARTS:
            for line in files.read_text(self.folder / f"index.{part}").splitlines():
                if not line.startswith(" "):
                    fields = line.split()
                    senses.setdefault(fields[0], (part, fields[-int(fields[2])]))
        return senses

    def by_id(self, wordnet_id: str) -> Sense:
        if sense := self._at("noun", wordnet_id[1:]):
            return sense
        raise CuplError(
            f"{wordnet_id} is not in the WordNet at {self.folder}; ids need version 3.0"
        )

    def by_name(self, name: str) -> Sense | None:
        """The commonest sense: a noun's if there is one."""
        for choice in (name, *re.sub(r"\(.*\)", "", name).split("/")):
            words = choice.lower().replace("_", " ").split()
            for lemma in ("_".join(words), "-".join(words), "".join(words)):
                if lemma in self._first_senses:
                    return self._at(*self._first_senses[lemma])
        return None

    def related_senses(self, names: list[str]) -> dict[str, Sense | None]:
        return {name: self.by_name(name) for name in names}

    def by_root(self, name: str) -> Sense | None:
        """For a name that it lacks: that of the last word, or of that word without its ending."""
        last = name.lower().replace("_", " ").split()[-1]
        stem = re.sub(r"(es|s|ed|ing|y)$", "", last)
        forms = (last, last.removesuffix("s"), f"{stem}e", stem, re.sub(r"(.)\1$", r"\1", stem))
        return next(filter(None, map(self.by_name, forms)), None)
