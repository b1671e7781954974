"""From a dataset's own labels to class names."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin import progress, stock
from cupl_plugin.datasets import custom_files
from cupl_plugin.datasets.dataset import UNLABELLED, Dataset, Images
from cupl_plugin.datasets.wordnet import WordNet
from cupl_plugin.settings import DatasetSpec
from prompt_bank.classfile import read_mapping
from prompt_bank.errors import CuplError, quoted
from prompt_bank.names import ClassName, check_names, is_id, read_names, spaced, summary


@cache
def _imagenet() -> dict[str, str]:
    return dict(zip(stock.imagenet_ids(), stock.packaged_classes("imagenet1k") or [], strict=True))


def look_up(wordnet_id: str) -> str | None:
    try:
        return _imagenet().get(wordnet_id) or WordNet().by_id(wordnet_id).word
    except CuplError:  # --names may yet say what it means.
        return None


def side_files(spec: DatasetSpec) -> list[str]:
    """The files that change a dataset's names or templates."""
    named = (spec.names, spec.templates, spec.custom_template_file, spec.custom_classname_file)
    return [path for path in named if path and os.path.isfile(path)]


def _with_imagenet_ids(names: list[ClassName]) -> list[ClassName]:
    if len(names) != 1000 or [e.name for e in names] != stock.packaged_classes("imagenet1k"):
        return names
    return [entry._replace(wordnet_id=own) for entry, own in zip(names, _imagenet(), strict=True)]


def _spellings(names: list[ClassName], numbers: Sequence[int] | None) -> list[list[str]]:
    """What a --names file may call each class."""
    # Where the labels are 1 to 102, "1" is the first class and not the second.
    is_numbered = numbers is not None and not any(entry.name.isdecimal() for entry in names)
    spellings = []
    for place, (name, wordnet_id, aliases) in enumerate(names):
        own = [*aliases, name, *filter(None, [wordnet_id])]
        if numbers is not None and is_numbered:
            own.append(str(numbers[place]))
        elif prefix := re.match(r"\d+(?=[\s._-]+[^\W\d])", own[0]):
            own.append(prefix[0])
        spellings.append(own)
    return spellings


def _renamed(
    names: list[ClassName], path: str | None, numbers: Sequence[int] | None = None
) -> tuple[list[ClassName], set[int]]:
    """The classes after --names, and the positions of those that it named."""
    if not path:
        return names, set()
    given = read_mapping(path, _spellings(names, numbers))
    # Words for an id are read like any label. Words for words are meant to the letter.
    for_ids = [n for n in given if is_id(names[n].name) or names[n].wordnet_id]
    read = dict(zip(for_ids, read_names([given[n] for n in for_ids], look_up), strict=True))
    names = list(names)
    for n, text in given.items():
        old, new = names[n], read.get(n, ClassName(text))
        names[n] = ClassName(new.name, old.wordnet_id or new.wordnet_id, (*old.aliases, old.name))
    return names, set(given)


def listed_names(labels: Sequence[str], spec: DatasetSpec, source: object) -> list[ClassName]:
    """The classes of a class file."""
    names, given = _renamed(_with_imagenet_ids(read_names(labels, look_up)), spec.names)
    check_names([entry.name for entry in names], source, given)
    return _merged(names, given)[0]


def names_of(found: Dataset, spec: DatasetSpec) -> tuple[list[ClassName], set[int]]:
    """A name for each of the source's labels, and the positions of those that the user named."""
    custom = custom_files.class_names(found, spec)
    if custom or found.verbatim:
        names = [ClassName(name or " ") for name in custom or found.classes]
    else:
        names = read_names(found.classes, look_up)
    for n, old in enumerate(found.names):
        others = (*old.aliases, *([old.name] if custom else names[n].aliases))
        aliases = tuple(own for own in dict.fromkeys(others) if own != names[n].name)
        names[n] = names[n]._replace(aliases=aliases)
    numbers = found.numbers or (range(len(names)) if found.verbatim else None)
    return _renamed(_with_imagenet_ids(names), spec.names, numbers)


def _merged(names: list[ClassName], joinable: set[int]) -> tuple[list[ClassName], list[int]]:
    """One class for all labels of one name, and each label's place among those classes."""
    keys = [spaced(entry.name) for entry in names]
    # A few namesakes among WordNet ids are homonyms, as the bird crane and the machine are.
    by_id = len(set(keys)) > 0.95 * len(keys)
    joined = {keys[n] for n in joinable}
    merged: list[ClassName] = []
    firsts: dict[object, int] = {}
    places = []
    for number, (entry, key) in enumerate(zip(names, keys, strict=True)):
        identity = (key, by_id and entry.wordnet_id) if key in joined else number
        places.append(firsts.setdefault(identity, len(merged)))
        if places[-1] == len(merged):
            merged.append(entry)
        else:
            first = merged[places[-1]]
            aliases = dict.fromkeys((*first.aliases, *entry.aliases))
            same_id = first.wordnet_id if first.wordnet_id == entry.wordnet_id else None
            merged[places[-1]] = ClassName(first.name, same_id, tuple(aliases))
    return merged, places


def _moved(labels: NDArray[Any], places: Sequence[int], source: str) -> NDArray[Any]:
    if labels.ndim > 1 and labels.shape[1] == len(places):
        flags = np.zeros((len(labels), max(places) + 1), labels.dtype)
        np.maximum.at(flags.T, list(places), labels.T)
        return flags
    if labels.ndim > 1 or (len(labels) and not 0 <= labels.min() <= labels.max() < len(places)):
        raise CuplError(f"{source} has labels that do not fit its {len(places):,} class names")
    return np.array(places, np.int32).take(labels)


def _labelled_rows(labels: NDArray[Any], source: str) -> NDArray[Any]:
    rows = np.flatnonzero(labels != UNLABELLED) if labels.ndim == 1 else np.arange(len(labels))
    if len(rows) < len(labels):
        progress.note(f"{source}: left out {len(labels) - len(rows):,} images that have no label")
    return rows


def labelled(images: Images, places: Sequence[int], source: str) -> Images:
    """The images that have a label, with each label moved to its place."""
    if len(rows := _labelled_rows(images.labels, source)) < len(images):
        images = images.subset(rows)
    return replace(images, labels=_moved(images.labels, places, source))


def named(found: Dataset, spec: DatasetSpec) -> Dataset:
    """The dataset with class names in place of its own labels, and only its labelled images."""
    names, given = names_of(found, spec)
    if not (is_kept := found.verbatim or spec.custom_classname_file):
        check_names([entry.name for entry in names], spec.name, given)
    classes, places = _merged(names, given if is_kept else set(range(len(names))))
    if len(classes) < 2 and not found.verbatim:
        raise CuplError(f"{spec.name} has {summary([classes[0].name])}; it needs two or more")
    if len(classes) < len(names):
        several = [classes[n].name for n in np.flatnonzero(np.bincount(places) > 1)[:5]]
        progress.note(f"{found.name}: labels that share a name are one class: {quoted(several)}")

    def load_labels() -> tuple[NDArray[Any], list[str]]:
        labels, unreadable = found.load_labels() if found.load_labels else (np.zeros(0), [])
        return _moved(labels[_labelled_rows(labels, found.name)], places, found.name), unreadable

    return replace(
        found,
        classes=[entry.name for entry in classes],
        wordnet_ids=[entry.wordnet_id for entry in classes],
        aliases=[entry.aliases for entry in classes],
        load_images=lambda: labelled(found.load_images(), places, found.name),
        load_labels=found.load_labels and load_labels,
        numbers=None,
        stock_root=found.stock_root if len(classes) == len(names) else None,
    )
