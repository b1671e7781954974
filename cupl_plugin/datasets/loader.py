"""From the name that a user gives to the dataset that it means."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from cupl_plugin import progress, stock
from cupl_plugin.datasets import catalogue, custom_files, naming
from cupl_plugin.datasets.dataset import Dataset, Images
from cupl_plugin.datasets.pictures import MEDIA_SUFFIXES
from cupl_plugin.datasets.sources import (
    clip_benchmark,
    folder,
    folder_levels,
    hub,
    manifest,
    parquet,
    sample,
    shards,
    webdataset,
)
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError, files
from prompt_bank.matching import describe_missing, positions
from prompt_bank.names import ClassName, spaced


class Source(Protocol):
    def takes(self, spec: DatasetSpec) -> bool: ...

    def open_dataset(self, spec: DatasetSpec) -> Dataset:
        """With its own labels as the classes, and with its unlabelled images."""

    def local_paths(self, spec: DatasetSpec) -> list[str]: ...


# The first that takes a name reads it.
SOURCES: tuple[Source, ...] = (hub, manifest, webdataset, parquet, folder, sample, clip_benchmark)
_LIST_SUFFIXES = ("", ".txt", ".list", ".lst")


def _located(spec: DatasetSpec) -> tuple[Source, DatasetSpec]:
    """Its source, and the spec with the dataset's name filled into its root."""
    if spec.root is not None:
        short = spec.name.removeprefix("wds/")
        root = spec.root.replace("{dataset}", short)
        root = root.replace("{dataset_cleaned}", short.replace("/", "-"))
        spec = replace(spec, root=os.path.expanduser(root))
    return next(source for source in SOURCES if source.takes(spec)), spec


def _found(spec: DatasetSpec) -> Dataset:
    source, spec = _located(spec)
    found = source.open_dataset(spec)
    if not found.classes:
        raise CuplError(f"{spec.name} has no labelled image: fill in its column of labels")
    return found


def _classifies(name: str, spec: DatasetSpec) -> bool:
    source, spec = _located(replace(spec, name=name))
    if source in (webdataset, clip_benchmark) and not stock.classifies(name):
        return False
    return source is not webdataset or not webdataset.is_retrieval(spec)


def expand_names(names: Sequence[str], spec: DatasetSpec = DatasetSpec()) -> list[str]:
    """As in clip_benchmark, a name may be a collection or a file that lists datasets."""
    expanded = []
    for name in names:
        is_text = os.path.isfile(name) and Path(name).suffix.lower() in _LIST_SUFFIXES
        if is_text and not manifest.takes(DatasetSpec(name)):
            expanded += [n for n in files.nonblank_lines(files.read_text(name)) if n[0] != "#"]
        elif name in stock.DATASET_COLLECTIONS:
            expanded += stock.dataset_collection(name)
        else:
            expanded.append(name)
    expanded = list(dict.fromkeys(expanded))
    kept = [name for name in expanded if len(expanded) == 1 or _classifies(name, spec)]
    if skipped := [name for name in expanded if name not in kept]:
        progress.note(f"Skipped, as they are not for classification: {', '.join(skipped)}")
    if not kept:
        raise CuplError(f"there is no classification dataset in {', '.join(names)}")
    return kept


def _finished(found: Dataset, spec: DatasetSpec) -> Dataset:
    dataset = naming.named(found, spec)
    dataset.inputs = [*found.inputs, *naming.side_files(spec)]
    if spec.templates:
        dataset.templates = catalogue.chosen_templates(spec.templates, spec.language)
    custom_files.apply_templates(dataset, spec)
    if not (dataset.templates or dataset.sentences):
        usual = catalogue.GENERAL if dataset.own else dataset.name
        dataset.templates = catalogue.standard_templates(usual, spec.language)
    return dataset


def open_dataset(spec: DatasetSpec) -> Dataset:
    """A dataset's classes and templates. Its images are read only by `load_images`."""
    found = _found(spec)
    # A copy may spell a few classes in its own way, and a bank may have the packaged spelling.
    packaged = stock.classes_of_copy(spec.name, spec.language) or []
    if len(packaged) == len(found.classes):
        alike = [spaced(a) == spaced(b) for a, b in zip(packaged, found.classes, strict=True)]
        if 2 * sum(alike) > len(alike):
            found.aliases = [(n, p) for n, p in zip(found.classes, packaged, strict=True)]
    return _finished(found, spec)


def is_only_named(spec: DatasetSpec) -> bool:
    """Whether it is a published dataset, and nothing says where it is."""
    is_published = spec.root is None and stock.knows(spec.name)
    return is_published and not os.path.isfile(Path(stock.DEFAULT_ROOT, "classnames.txt"))


def named_classes(spec: DatasetSpec) -> Dataset:
    """Like `open_dataset`, but a published dataset need not be here."""
    packaged = is_only_named(spec) and stock.classes_of_copy(spec.name, spec.language)
    if not packaged:
        return open_dataset(spec)
    found = Dataset(spec.name, spec.split, packaged, [], lambda: _found(spec).load_images())
    return _finished(replace(found, verbatim=True), spec)


def local_paths(spec: DatasetSpec) -> list[str]:
    """The files and folders on this machine that a spec reads."""
    source, spec = _located(spec)
    return [*source.local_paths(spec), *naming.side_files(spec)]


def unlabelled_images(spec: DatasetSpec) -> Images:
    """The images of a folder of any shape, or of a dataset's split, without their labels."""
    source, spec = _located(spec)
    path = Path(spec.name)
    if source is folder and (path / "nshards.txt").is_file():  # One split of a WebDataset.
        images = shards.read_shards({own.name: own for own in sorted(path.glob("*.tar"))})
    elif source is folder and folder.place_of(spec) == spec.name:
        base = folder_levels.split_folder(path, spec.split)
        images = folder.images_at([base], base)
    elif path.is_file() and spec.name.lower().endswith(MEDIA_SUFFIXES):
        images = folder.images_at([path], path.parent)
    else:
        images = source.open_dataset(spec).load_images()
    # Order by content, so that not even the order of the files can hint at a label.
    order = np.array(sorted(range(len(images)), key=images.keys.__getitem__), int)
    return replace(images.subset(order), labels=np.zeros(len(images), np.int32))


def _places(names: list[ClassName], offered: Sequence[ClassName]) -> list[int | None]:
    """Labels are typed by hand, so several may mean one class."""
    exact = {entry.name: n for n, entry in reversed(list(enumerate(offered)))}
    distinct = {(spaced(entry.name), entry.wordnet_id): entry for entry in names}
    found = dict(zip(distinct, positions(list(distinct.values()), offered), strict=True))
    near = [next(iter(found[spaced(entry.name), entry.wordnet_id]), None) for entry in names]
    return [
        place if entry.wordnet_id else exact.get(entry.name, place)
        for entry, place in zip(names, near, strict=True)
    ]


def labelled_images(spec: DatasetSpec, class_names: Sequence[ClassName]) -> Images:
    """A dataset's labelled images. Each label is a position in `class_names`."""
    found = _found(spec)
    names = naming.names_of(found, spec)[0]
    places = _places(names, class_names)
    images = naming.labelled(found.load_images(), range(len(names)), found.name)
    if images.labels.ndim > 1:
        raise CuplError(f"{spec.name} gives an image several labels; this needs one each")
    if unknown := [names[n] for n in np.unique(images.labels) if places[n] is None]:
        described, ready = describe_missing(unknown, [entry.name for entry in class_names])
        raise CuplError(
            f"{spec.name} has labels that are not among the bank's classes: {described}. "
            f"Correct them, or pass --names{ready}"
        )
    return replace(images, labels=np.array([own or 0 for own in places], np.int32)[images.labels])
