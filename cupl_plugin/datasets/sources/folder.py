"""Folders of images or videos, with a subfolder per class."""

import importlib.util
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin import stock
from cupl_plugin.cache import files_under
from cupl_plugin.datasets import catalogue, pictures, splits
from cupl_plugin.datasets.dataset import Dataset, FileKeys, Images
from cupl_plugin.datasets.pictures import IMAGE_SUFFIXES, VIDEO_SUFFIXES, MiddleFrame
from cupl_plugin.datasets.sources import folder_levels
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError
from prompt_bank.errors import quoted


def _is_published(name: str) -> bool:
    """Whether it is one of the papers' datasets, which clip_benchmark cannot load by this name."""
    return "/" not in name and (catalogue.entry(name).folder or name == "resisc45")


def place_of(spec: DatasetSpec) -> str | None:
    """The folder that a spec names, of whatever layout."""
    is_known = spec.name == "sample" or stock.knows(spec.name)
    if spec.root is not None and _is_published(spec.name):
        return spec.root
    if not os.path.isdir(spec.name) or (is_known and spec.root is not None):
        return None
    if is_known:
        raise CuplError(
            f"{spec.name!r} is both a folder here and a dataset's name: write ./{spec.name} for "
            "the folder, or pass --dataset_root for the dataset"
        )
    return spec.name


def takes(spec: DatasetSpec) -> bool:
    return bool(place_of(spec)) or _is_published(spec.name)


def local_paths(spec: DatasetSpec) -> list[str]:
    return [place] if (place := place_of(spec)) and os.path.isdir(place) else []


def _media(listed: Sequence[list[str]]) -> list[list[str]]:
    """The images in each list. Or the videos, if they are more."""
    photos, videos = (
        [[path for path in paths if path.lower().endswith(suffixes)] for paths in listed]
        for suffixes in (IMAGE_SUFFIXES, VIDEO_SUFFIXES)
    )
    return photos if sum(map(len, photos)) >= sum(map(len, videos)) else videos


def image_paths(paths: Sequence[str | Path]) -> Iterator[str]:
    """Each file, and the images under each folder, in order."""
    for path in paths:
        yield from _media([files_under(path)])[0] if os.path.isdir(path) else [str(path)]


def images_of(
    paths: list[str], names: list[str], labels: NDArray[Any], unreadable: Sequence[str] = ()
) -> Images:
    openers = [pictures.file_opener(path) for path in paths]
    if MiddleFrame in map(type, openers) and not importlib.util.find_spec("av"):
        raise CuplError("reading videos needs PyAV: install cupl with its `video` extra")
    return Images(FileKeys(paths), names, labels, openers, pictures.DECODER, [*unreadable])


def _relative(paths: list[str], base: Path) -> list[str]:
    return [path.removeprefix(f"{base}{os.sep}") for path in paths]


def images_at(paths: Sequence[str | Path], base: Path | None = None) -> Images:
    """The images that `image_paths` finds, without labels, and named by their paths from `base`."""
    found = list(image_paths(paths))
    if not found:
        raise CuplError(f"found no images in {quoted(map(str, paths))}")
    names = _relative(found, base) if base else found
    return images_of(found, names, np.zeros(len(found), np.int32))


def _respelt(label: str, family: str | None) -> str:
    """As the papers write these datasets' classes."""
    if family == "ucf101":
        return re.sub("(?<=[a-z])(?=[A-Z])", " ", label)
    return label.replace("-", " ") if family == "places365" else label


def open_dataset(spec: DatasetSpec) -> Dataset:
    place = place_of(spec)
    if place is None:
        raise CuplError(f"{spec.name} needs --dataset_root, a folder with a subfolder per class")
    if not os.path.isdir(place):
        raise CuplError(f"there is no folder {place}")
    base, split, classes = folder_levels.layout_of(Path(place), spec.split, spec.class_level)
    whole, own = Path(os.path.abspath(place)), spec.root is None or not _is_published(spec.name)
    if split is None and splits.is_split(whole.name):
        whole, split = whole.parent, whole.name
    name = whole.name if own else spec.name
    family = catalogue.family(name)

    @cache
    def listed() -> tuple[list[str], NDArray[Any]]:
        groups = _media([files_under(path) for _, path in classes])
        labels = np.repeat(np.arange(len(groups), dtype=np.int32), [*map(len, groups)])
        return [path for paths in groups for path in paths], labels

    def load_images() -> Images:
        paths, labels = listed()
        if not paths:
            raise CuplError(f"found no images in {base}")
        return images_of(paths, _relative(paths, base), labels)

    return Dataset(
        name=name,
        split=split or spec.split,
        classes=[_respelt(label, family) for label, _ in classes],
        templates=[],
        load_images=load_images,
        load_labels=lambda: (listed()[1], []),
        aliases=[(label,) for label, _ in classes],
        folder=str(base),
        own=own,
        inputs=[place],
    )
