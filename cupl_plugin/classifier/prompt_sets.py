"""The rows of a comparison: what each class says, and by which rule it is scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cupl_plugin.datasets import Dataset
from prompt_bank import Bank, BankClass
from prompt_bank.bank import LevelRule, class_of
from prompt_bank.matching import match

STANDARD = "standard"
CLASS_NAME = "classname"


@dataclass
class PromptSet:
    name: str
    classes: list[BankClass]  # In the dataset's order and spelling.
    rule: LevelRule | None = None
    bank: Bank | None = None
    bank_name: str | None = None

    def texts(self) -> Iterator[str]:
        return (sentence.text for entry in self.classes for sentence in entry.counted())


def standard(dataset: Dataset) -> PromptSet:
    return PromptSet(STANDARD, list(map(class_of, dataset.classes, dataset.standard_sentences())))


def class_names(dataset: Dataset) -> PromptSet:
    return PromptSet(CLASS_NAME, [class_of(name, [name]) for name in dataset.classes])


def pooled(parts: Sequence[list[BankClass]]) -> list[BankClass]:
    return [
        BankClass.model_construct(
            name=entries[0].name, sentences=[s for entry in entries for s in entry.sentences]
        )
        for entries in zip(*parts, strict=True)
    ]


def of_bank(name: str, bank: Bank, baseline: PromptSet) -> list[PromptSet]:
    """The bank by its own rule, flattened if that differs, and pooled with the baseline."""
    classes = match(bank, [entry.name for entry in baseline.classes])
    sets = [PromptSet(name, classes, bank.hierarchy, bank, name)]
    if bank.hierarchy:
        sets.append(PromptSet(f"{name}-flat", classes, None, bank, name))
    both = pooled([classes, baseline.classes])
    return [*sets, PromptSet(f"{name}+{STANDARD}", both, None, bank, name)]
