"""Folders of images or videos, with a subfolder per class."""

import importlib.util
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cupl_plugin.cache import file_keys, files_under, is_hidden
from cupl_plugin.datasets import naming
from cupl_plugin.datasets.dataset import Images
from cupl_plugin.datasets.pictures import IMAGE_SUFFIXES, VIDEO_SUFFIXES, MiddleFrame, Photo
from prompt_bank import CuplError
from prompt_bank.errors import quoted
from prompt_bank.names import ClassName, read_names

SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing", "trainval")


def _subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not is_hidden(p.name))


def split_folder(folder: Path, split: str) -> Path:
    """`folder/SPLIT`, where the folder is divided into splits."""
    children = _subfolders(folder)
    splits = {p.name.lower(): p for p in children if p.name.lower() in (*SPLITS, split.lower())}
    # "train" is a class of CIFAR-100 and VOC, so a split is known by its company or its subfolders.
    if len(splits) < len(children) and not any(map(_subfolders, splits.values())):
        return folder
    if splits and split.lower() not in splits:
        raise CuplError(f"{folder} has no split {split!r}: pass --split, one of {quoted(splits)}")
    return splits.get(split.lower(), folder)


def class_folders(folder: Path, family: str | None) -> list[Path]:
    children = _subfolders(folder)
    if family in ("places365", "sun397") and all(len(p.name) == 1 for p in children):
        # Filed by letter, as in a/apartment_building/outdoor.
        scenes = [scene for letter in children for scene in _subfolders(letter)]
        children = [leaf for scene in scenes for leaf in _subfolders(scene) or [scene]]
    if len(children) < 2:
        raise CuplError(f"{folder} needs a subfolder for each class, and has {len(children)}")
    return children


def class_names(folder: Path, children: list[Path], family: str | None) -> list[ClassName]:
    parts = [child.relative_to(folder).parts for child in children]
    return read_names([" ".join(part[1:] or part) for part in parts], naming.look_up)


def images_in(groups: Sequence[str | Path], base: Path | None = None) -> Images:
    """The images under each path, labelled by its position. Or the videos, if they are more."""
    listed = [files_under(path) if os.path.isdir(path) else [str(path)] for path in groups]

    def ending_in(suffixes: tuple[str, ...]) -> list[tuple[int, str]]:
        return [
            (label, path)
            for label, paths in enumerate(listed)
            for path in paths
            if path.lower().endswith(suffixes) or path == str(groups[label])
        ]

    photos, videos = ending_in(IMAGE_SUFFIXES), ending_in(VIDEO_SUFFIXES)
    chosen = photos if len(photos) >= len(videos) else videos
    if not chosen:
        raise CuplError(f"found no images in {base or quoted(map(str, groups))}")
    paths = [path for _, path in chosen]
    openers = [MiddleFrame(p) if p.lower().endswith(VIDEO_SUFFIXES) else Photo(p) for p in paths]
    if MiddleFrame in map(type, openers) and not importlib.util.find_spec("av"):
        raise CuplError("reading videos needs PyAV: install cupl with its `video` extra")
    return Images(
        keys=file_keys(paths),
        names=[path.removeprefix(f"{base}{os.sep}") for path in paths] if base else paths,
        labels=np.array([label for label, _ in chosen]),
        openers=openers,
        decoder="as seen 2",
    )


def image_paths(paths: Sequence[str | Path]) -> Iterator[str]:
    yield from images_in(paths).names


def images_at(paths: Sequence[str | Path]) -> Images:
    return images_in(paths)
