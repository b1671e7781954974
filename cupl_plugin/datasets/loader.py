"""From the name that a user gives to the dataset that it means."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cupl_plugin import stock
from cupl_plugin.datasets import catalogue
from cupl_plugin.datasets.dataset import Dataset, Images
from cupl_plugin.datasets.sources import clip_benchmark as named
from cupl_plugin.datasets.sources import folder as folders
from cupl_plugin.datasets.sources import sample as embedded
from cupl_plugin.datasets.sources import webdataset as shards
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError, files
from prompt_bank.matching import positions
from prompt_bank.names import ClassName

_STOCK_ROOT = "root"  # clip_benchmark's default.


def expand_names(names: Sequence[str]) -> list[str]:
    """As in clip_benchmark, a name may be a collection or a file that lists datasets."""
    expanded = []
    for name in names:
        if os.path.isfile(name):
            expanded += files.nonblank_lines(files.read_text(name))
        elif name in stock.DATASET_COLLECTIONS:
            expanded += stock.dataset_collection(name)
        else:
            expanded.append(name)
    return list(dict.fromkeys(expanded))


def root_of(spec: DatasetSpec) -> str | None:
    if spec.root is None:
        return None
    short = spec.name.removeprefix("wds/")
    root = spec.root.replace("{dataset}", short)
    return os.path.expanduser(root.replace("{dataset_cleaned}", short.replace("/", "-")))


def _open_folder(path: Path, spec: DatasetSpec, name: str | None = None) -> Dataset:
    if not path.is_dir():
        raise CuplError(f"there is no folder {path}")
    whole = Path(os.path.abspath(path))
    if (path / "classnames.txt").is_file() and any(path.glob("*/nshards.txt")):
        return shards.open_webdataset(f"wds/{name or whole.name}", spec, str(path))
    folder, split = folders.split_folder(path, spec.split), spec.split
    if folder == path and whole.name.lower() in folders.SPLITS:
        whole, split = whole.parent, whole.name
    family = catalogue.family(name or whole.name)
    children = folders.class_folders(folder, family)
    classes = folders.class_names(folder, children, family)
    own = (
        catalogue.standard_templates(name or "imagenet1k", spec.language)
        if not spec.templates
        else []
    )
    return Dataset(
        name=name or whole.name,
        split=split,
        classes=[entry.name for entry in classes],
        templates=own,
        load_images=partial(folders.images_in, children, folder),
        wordnet_ids=[entry.wordnet_id for entry in classes],
        folder=str(folder),
        own=name is None,
    )


def _open(spec: DatasetSpec) -> Dataset:
    name, root = spec.name, root_of(spec)
    is_known = name == "sample" or stock.knows(name)
    if os.path.isdir(name) and root is None:
        if is_known:
            raise CuplError(
                f"{name!r} is both a folder here and a dataset's name: write ./{name} for the "
                "folder, or pass --dataset_root for the dataset"
            )
        return _open_folder(Path(name), spec)
    if name == "sample":
        return embedded.open_sample(spec.split)
    if name.startswith("wds/"):
        return shards.open_webdataset(name, spec, root or _STOCK_ROOT)
    if os.path.isdir(name) and not is_known:
        return _open_folder(Path(name), spec)
    # clip_benchmark loads RESISC45 only as vtab/resisc45.
    if "/" not in name and (catalogue.entry(name).folder or name == "resisc45"):
        if root is None:
            raise CuplError(f"{name} needs --dataset_root, a folder with a subfolder per class")
        return _open_folder(Path(root), spec, name)
    if not is_known and os.sep in name:
        raise CuplError(f"there is no folder {name}")
    return named.open_named(spec, root or _STOCK_ROOT)


def open_dataset(spec: DatasetSpec) -> Dataset:
    """A dataset's classes and templates. Its images are read only by `load_images`."""
    dataset = _open(spec)
    if spec.templates:
        dataset.templates = catalogue.chosen_templates(spec.templates, spec.language)
    elif not dataset.templates:
        dataset.templates = catalogue.standard_templates(dataset.name, spec.language)
    return dataset


def unlabelled_images(spec: DatasetSpec) -> Images:
    """The images of a folder of any shape, or of a dataset's split, without their labels."""
    path = Path(spec.name)
    if spec.root is None and path.is_dir() and not any(path.glob("*/nshards.txt")):
        if (path / "nshards.txt").is_file():  # One split of a WebDataset.
            images = shards.read_shards({p.name: p for p in sorted(path.glob("*.tar"))})
        else:
            images = folders.images_in([folders.split_folder(path, spec.split)])
    else:
        images = open_dataset(spec).load_images()
    # Order by content, so that not even the order of the files can hint at a label.
    order = np.array(sorted(range(len(images)), key=images.keys.__getitem__), int)
    return replace(images.subset(order), labels=np.zeros(len(images), np.int32))


def local_paths(spec: DatasetSpec) -> list[str]:
    return [path for path in (spec.name, root_of(spec)) if path and os.path.exists(path)]


def labelled_images(spec: DatasetSpec, class_names: Sequence[ClassName]) -> Images:
    dataset = open_dataset(spec)
    places = np.array([found[0] for found in positions(dataset.names, class_names)])
    images = dataset.load_images()
    return replace(images, labels=places[images.labels])
