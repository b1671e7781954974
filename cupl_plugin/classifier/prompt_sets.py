"""The rows of a comparison: what each class says, and by which rule it is scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cupl_plugin.classifier import fits
from cupl_plugin.classifier.rules import LevelScorer, MeanScorer, Scorer, mean_vector
from cupl_plugin.encode.encoder import SentenceVectors
from prompt_bank import Bank, BankClass
from prompt_bank.bank import LevelRule, class_of
from prompt_bank.matching import match
from prompt_bank.names import ClassName

STANDARD = "standard"
CLASS_NAME = "classname"
FLAT, POOLED = "-flat", f"+{STANDARD}"


@dataclass
class PromptSet:
    name: str
    classes: list[BankClass]  # In the dataset's order and spelling.
    rule: LevelRule | None = None
    bank: Bank | None = None
    bank_name: str | None = None

    @property
    def fitted(self) -> bool:
        """Whether fitted vectors score, in place of the sentences."""
        return bool(self.bank and self.bank.fits)

    def texts(self) -> Iterator[str]:
        return (sentence.text for entry in self.classes for sentence in entry.counted())

    def scored_texts(self) -> Iterator[str]:
        return iter(()) if self.fitted else self.texts()


def standard(names: Sequence[str], sentences: Sequence[list[str]]) -> PromptSet:
    return PromptSet(STANDARD, list(map(class_of, names, sentences)))


def class_names(names: Sequence[str]) -> PromptSet:
    return PromptSet(CLASS_NAME, [class_of(name, [name]) for name in names])


def pooled(parts: Sequence[list[BankClass]]) -> list[BankClass]:
    return [
        BankClass.model_construct(
            name=entries[0].name, sentences=[s for entry in entries for s in entry.sentences]
        )
        for entries in zip(*parts, strict=True)
    ]


def of_bank(name: str, bank: Bank, classes: Sequence[str | ClassName]) -> PromptSet:
    return PromptSet(name, match(bank, classes), bank.hierarchy, bank, name)


def flattened(own: PromptSet) -> PromptSet:
    return PromptSet(f"{own.name}{FLAT}", own.classes, None, own.bank, own.name)


def with_standard(own: PromptSet, baseline: PromptSet) -> PromptSet:
    classes = pooled([own.classes, baseline.classes])
    return PromptSet(f"{own.name}{POOLED}", classes, None, own.bank, own.name)


def rows_of(own: PromptSet, baseline: PromptSet) -> list[PromptSet]:
    """A bank by its own rule, flattened if that differs, and pooled unless it is fitted."""
    rows = [own, flattened(own)] if own.rule else [own]
    return rows if own.fitted else [*rows, with_standard(own, baseline)]


def scorer_of(prompts: PromptSet, fit: int | None, table: SentenceVectors) -> Scorer:
    if fit is not None:
        return MeanScorer(fits.unpack(entry.vectors[fit] for entry in prompts.classes))
    if prompts.rule:
        levels = ([mean_vector(level, table) for level in c.levels()] for c in prompts.classes)
        return LevelScorer(list(map(np.stack, levels)), prompts.rule)
    return MeanScorer(np.stack([mean_vector(c.counted(), table) for c in prompts.classes]))
