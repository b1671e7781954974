"""Definitions from WordNet 3.0's database files."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from prompt_bank import CuplError, files

_PARTS = ("noun", "adj", "verb")
_PARENT = re.compile(r" @i? (\d{8}) n ")
# In log odds: a pictured class is mostly a physical thing, and less often a kind of person.
_LEANINGS = {"00001930": 2.0, "00007846": -1.25}
_ROUNDS = 4
_PULL = 1.5  # In log odds, for each level of the tree that a sense shares with the other classes.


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
        self._line, self._lineage = cache(self._read_line), cache(self._find_lineage)

    def _read_line(self, part: str, offset: str) -> str:
        with (self.folder / f"data.{part}").open("rb") as data:
            data.seek(int(offset))
            line = data.readline().decode(errors="replace")
        return line if line.startswith(f"{offset} ") else ""

    def _at(self, part: str, offset: str) -> Sense | None:
        if not (line := self._line(part, offset)):
            return None
        fields, _, gloss = line.partition(" | ")
        definition = re.split(r'[;:]\s*"', gloss)[0].strip(" ;\r\n")  # Examples follow in quotes.
        return Sense(fields.split()[4].replace("_", " "), part, definition)

    def _find_lineage(self, offset: str) -> frozenset[str]:
        """A noun, and all that it is a kind of."""
        parents = _PARENT.findall(self._line("noun", offset))
        return frozenset([offset]).union(*map(self._lineage, parents))

    @cached_property
    def _senses(self) -> dict[str, tuple[str, list[str]]]:
        """Each word's senses, the commonest first: a noun's if there are any."""
        senses: dict[str, tuple[str, list[str]]] = {}
        for part in _PARTS:
            for line in files.read_text(self.folder / f"index.{part}").splitlines():
                if not line.startswith(" "):
                    fields = line.split()
                    senses.setdefault(fields[0], (part, fields[-int(fields[2]) :]))
        return senses

    def by_id(self, wordnet_id: str) -> Sense:
        if sense := self._at("noun", wordnet_id[1:]):
            return sense
        raise CuplError(
            f"{wordnet_id} is not in the WordNet at {self.folder}; ids need version 3.0"
        )

    def _senses_of(self, name: str) -> tuple[str, list[str]]:
        for choice in (name, *re.sub(r"\(.*\)", "", name).split("/")):
            words = choice.lower().replace("_", " ").split()
            for lemma in ("_".join(words), "-".join(words), "".join(words)):
                if lemma in self._senses:
                    return self._senses[lemma]
        return "", []

    def by_name(self, name: str) -> Sense | None:
        part, offsets = self._senses_of(name)
        return self._at(part, offsets[0]) if offsets else None

    def _priors(self, name: str, offsets: list[str]) -> dict[str, float]:
        """Log odds by rank. A class is rarely one person or place, and never if in lower case."""
        individuals = [own for own in offsets if " @i " in self._line("noun", own)]
        kinds = [own for own in offsets if own not in individuals]
        priors = {}
        for group, penalty in ((kinds, 0), (individuals, 20 if name.islower() else 1)):
            for rank, offset in enumerate(group, 1):
                bonus = sum(_LEANINGS.get(ancestor, 0) for ancestor in self._lineage(offset))
                priors[offset] = bonus - 2 * math.log(rank) - penalty
        return priors

    def _ancestry(self, scores: dict[str, float]) -> dict[str, float]:
        """How likely a name is to be a kind of each noun, given the log odds of its senses."""
        best = max(scores.values())
        odds = {offset: math.exp(score - best) for offset, score in scores.items()}
        chances: dict[str, float] = defaultdict(float)
        for offset, own in odds.items():
            for ancestor in self._lineage(offset):
                chances[ancestor] += own / sum(odds.values())
        return chances

    def related_senses(self, names: Sequence[str]) -> dict[str, Sense | None]:
        """Each name's sense among the others: beside a heron, a swift is a bird."""
        found = {name: self._senses_of(name) for name in names}
        priors = {n: self._priors(n, own) for n, (part, own) in found.items() if part == "noun"}
        scores = priors
        for _ in range(_ROUNDS if len(priors) > 1 else 0):
            ancestries = {name: self._ancestry(own) for name, own in scores.items()}
            totals: dict[str, float] = defaultdict(float)
            for chances in ancestries.values():
                for ancestor, chance in chances.items():
                    totals[ancestor] += chance
            scores = {name: dict(own) for name, own in priors.items()}
            for name, own in scores.items():
                for offset in own:
                    shared = (totals[a] - ancestries[name][a] for a in self._lineage(offset))
                    own[offset] += _PULL * math.fsum(shared) / (len(priors) - 1)
        best = {
            name: self._at("noun", max(own, key=own.__getitem__)) for name, own in scores.items()
        }
        return {name: best.get(name) or self.by_name(name) for name in names}

    def by_root(self, name: str) -> Sense | None:
        """For a name that it lacks: that of the last word, or of that word without its ending."""
        last = "".join(name.lower().replace("_", " ").split()[-1:])
        stem = re.sub(r"(es|s|ed|ing|y)$", "", last)
        forms = (last, last.removesuffix("s"), f"{stem}e", stem, re.sub(r"(.)\1$", r"\1", stem))
        return next(filter(None, map(self.by_name, forms)), None)
