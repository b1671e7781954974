"""Which row a user means by a bank, a list of classes, or both."""

import os
from collections.abc import Sequence

from cupl_plugin.classifier import prompt_sets
from cupl_plugin.classifier.prompt_sets import PromptSet
from cupl_plugin.datasets import catalogue, classes_of, open_dataset
from cupl_plugin.datasets.dataset import filled
from cupl_plugin.settings import DatasetSpec, RowSpec
from prompt_bank import Bank, CuplError, files, matching, store
from prompt_bank.names import ClassName, check_names, read_names

ClassesLike = Sequence[str] | files.AnyPath
TemplatesLike = Sequence[str] | str | None


def _templates(bank: Bank | None, chosen: TemplatesLike, language: str) -> list[str]:
    if isinstance(chosen, str):
        return catalogue.chosen_templates(chosen, language)
    if chosen:
        return catalogue.parse_templates(list(chosen), "templates")
    if bank and language == catalogue.language_of(bank):
        return catalogue.templates_for(bank)
    return catalogue.standard_templates("imagenet1k", language)


def _names(
    bank: Bank | None, classes: ClassesLike | None, column: str | None, data: DatasetSpec
) -> list[ClassName]:
    if classes is None:
        if bank is None:
            raise CuplError("pass a bank, --classes or both")
        return matching.classes_of(bank)
    if isinstance(classes, str | os.PathLike):
        return list(classes_of(os.fspath(classes), column, data).names)
    if not all(isinstance(name, str) and name.strip() for name in classes):
        raise CuplError("each class needs a name, as text")
    names = read_names(classes)
    check_names([entry.name for entry in names], "the list of classes")
    return names


def chosen_row(
    bank: Bank | None,
    classes: ClassesLike | None = None,
    row: RowSpec = RowSpec(),
    data: DatasetSpec = DatasetSpec(),
    column: str | None = None,
    templates: TemplatesLike = None,
) -> PromptSet:
    """A dataset, if `data` names one, gives the classes and templates exactly as in `eval`."""
    if data.name and classes is not None:
        raise CuplError("--classes and --dataset both name the classes: pass one of them")
    dataset = open_dataset(data) if data.name else None
    names = dataset.names if dataset else _names(bank, classes, column, data)
    spelt = [entry.name for entry in names]

    def standard() -> PromptSet:
        if dataset:
            return prompt_sets.standard(spelt, dataset.standard_sentences())
        language = catalogue.language_of(bank) if bank and data.language == "en" else data.language
        own = _templates(bank, templates or data.templates, language)
        # An import keeps its keys as published, such as `001.Barn_Owl`.
        as_published = bank and classes is None and store.maker(bank) == "import"
        words = [entry.name for entry in read_names(spelt)] if as_published else spelt
        return prompt_sets.standard(spelt, [filled(own, name) for name in words])

    if bank is None:
        return prompt_sets.class_names(spelt) if row.class_names else standard()
    if row.class_names:
        raise CuplError("--class_names scores the bare names: pass --classes without --bank")
    own = prompt_sets.of_bank(bank.name, bank, names)
    if not row.with_standard:
        return prompt_sets.flattened(own) if row.flat and own.rule else own
    if own.fitted:
        raise CuplError(
            f"{bank.name} is fitted, and the standard templates are part of its vectors: "
            "leave out --with_standard"
        )
    return prompt_sets.with_standard(own, standard())
