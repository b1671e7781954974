"""The level of a folder tree at which the classes are, or a question."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cupl_plugin import progress
from cupl_plugin.cache import is_hidden
from cupl_plugin.datasets import splits
from cupl_plugin.datasets.pictures import MEDIA_SUFFIXES
from prompt_bank.errors import CuplError, quoted

_LITTER = ("thumbs.db", "desktop.ini")
_HOLDS_CLASSES = re.compile(r"(?i)(\w+[ _-]|jpeg)?(images|imgs)|img|jpg|data|dataset")
_MAY_HOLD_CLASSES = re.compile(r"(?i)photos|pictures|videos|classes|categories|raw|all")


class Folder:
    """Listed once, and only if something asks."""

    def __init__(self, path: Path, depth: int = 0) -> None:
        self.path, self.name, self.depth = path, path.name, depth

    @cached_property
    def _listed(self) -> tuple[list["Folder"], int, int]:
        """Its subfolders, and how many pictures and other files lie directly in it."""
        subfolders, pictures, others = [], 0, 0
        try:
            with os.scandir(self.path) as entries:
                for entry in entries:
                    if is_hidden(entry.name) or entry.name.lower() in _LITTER:
                        continue
                    if not entry.is_dir():
                        is_picture = entry.name.lower().endswith(MEDIA_SUFFIXES)
                        pictures, others = pictures + is_picture, others + (not is_picture)
                    elif not (entry.is_symlink() and self._lies_in(entry.path)):
                        subfolders.append(entry.name)
        except OSError as error:
            raise CuplError(f"cannot read the folder {self.path}: {error.strerror}") from None
        return [Folder(self.path / n, self.depth + 1) for n in sorted(subfolders)], pictures, others

    def _lies_in(self, link: str) -> bool:
        """A link to a folder on the way here would loop."""
        target = Path(link).resolve()
        return any(own.resolve().is_relative_to(target) for own in (self.path, *self.path.parents))

    @property
    def subfolders(self) -> list["Folder"]:
        return self._listed[0]

    @property
    def pictures(self) -> int:
        return self._listed[1]

    @cached_property
    def has_pictures(self) -> bool:
        return bool(self.pictures) or any(own.has_pictures for own in self.subfolders)

    @cached_property
    def is_empty(self) -> bool:
        return not any(self._listed[1:]) and all(own.is_empty for own in self.subfolders)

    @property
    def children(self) -> list["Folder"]:
        """The subfolders that could be classes; an empty one is still a possible answer."""
        return [own for own in self.subfolders if own.has_pictures or own.is_empty]

    @cached_property
    def branches(self) -> list["Folder"]:
        """The children that decide the layout."""
        filled = [own for own in self.subfolders if own.has_pictures]
        return filled if self.has_pictures else self.children

    @property
    def is_leaf(self) -> bool:
        return self.pictures >= len(self.branches)


class Layout(NamedTuple):
    base: Path
    split: str | None  # As a folder on the way names it.
    classes: list[tuple[str, Path]]  # Each label, and where its images are.


def _split_folders(folder: Folder, wanted: str) -> list[Folder]:
    """Its subfolders that are splits. `train` is a class of CIFAR-100, so their company counts."""
    branches = folder.branches
    named = [b for b in branches if splits.kind_of(b.name) or b.name.lower() == wanted.lower()]
    kinds = {splits.kind_of(own.name) for own in named}
    if len(named) == len(branches) and len({splits.rest_of(own.name) for own in named}) == 1:
        return named if len(kinds) > 1 or splits.is_split(named[0].name) else []
    named = [own for own in named if splits.is_split(own.name) or not own.is_leaf]
    if all(own.is_leaf for own in named):
        return []
    if len({splits.kind_of(own.name) for own in named}) > 1:
        return named
    leaves = sum(own.is_leaf for own in branches)
    is_asked = any(own.name.lower() == wanted.lower() for own in named)
    return named if is_asked and (leaves < 2 or wanted.lower() != "train") else []


def _in_split(folder: Folder, wanted: str) -> Folder | None:
    by_name = {own.name: own for own in _split_folders(folder, wanted)}
    found = splits.chosen(by_name, wanted, folder.path) if by_name else []
    exact = [name for name in found if name.lower() == wanted.lower()]
    return by_name[(exact or found)[0]] if found else None


def _filed_by_letter(folder: Folder) -> list[Folder]:
    """The classes of a tree such as `b/barn` and `b/bar/indoor`."""
    letters = folder.branches
    if any(len(letter.name) > 1 or letter.is_leaf for letter in letters):
        return []
    filed = [(letter, scene) for letter in letters for scene in letter.children]
    if not all(scene.name.lower().startswith(letter.name.lower()) for letter, scene in filed):
        return []
    return [own for _, scene in filed for own in ([scene] if scene.is_leaf else scene.children)]


def split_folder(path: Path, wanted: str) -> Path:
    """The folder of the wanted split; or `path`, if it is not divided."""
    folder = Folder(path)
    while not (inner := _in_split(folder, wanted)):
        if folder.pictures or len(folder.branches) != 1:
            return path
        folder = folder.branches[0]
    return inner.path


def _has_slash(folder: Folder) -> bool:
    """A class such as F/A-18 or F-16A/B becomes two folders."""
    inner = [own.name for own in folder.branches]
    is_chain = not folder.pictures and len(inner) == 1
    return is_chain and any(len(name) == 1 and name.isalpha() for name in (folder.name, *inner))


def _is_wrapper(folder: Folder) -> bool:
    inner = [own.name for own in folder.branches]
    return len(inner) == 1 and bool(inner[0] == folder.name or _HOLDS_CLASSES.fullmatch(inner[0]))


def _question(folder: Folder) -> CuplError:
    def some(folders: list[Folder]) -> str:
        return quoted(list(dict.fromkeys(own.name for own in folders))[:4])

    upper = folder.branches
    lower = [own for branch in upper for own in branch.branches]
    choices = f"--class_level {folder.depth + 1} for {some(upper)}"
    choices += f", or --class_level {folder.depth + 2} for {some(lower)}" if lower else ""
    return CuplError(
        f"which folders of {folder.path} are the classes? Pass {choices}; or name the folder "
        "that holds just the classes, or a CSV manifest"
    )


def _evident_classes(folder: Folder, wanted: str) -> list[tuple[str, Path]]:
    branches = folder.branches
    nested = [own for own in branches if not own.is_leaf]
    # Beside `images`, other folders are masks or notes; `cat_images` and `dog_images` are peers.
    holders = sum(bool(_HOLDS_CLASSES.fullmatch(own.name)) for own in branches)
    hides_classes = any(
        _MAY_HOLD_CLASSES.fullmatch(own.name) or splits.is_split(own.name) for own in nested
    )
    is_heap = not nested and folder.pictures > sum(own.pictures for own in branches)
    if 0 < holders < len(branches) or hides_classes or is_heap:
        raise _question(folder)
    inner = {own.name for branch in nested for own in branch.branches if own.name != branch.name}
    if len(nested) == len(branches) and inner and all(map(splits.is_split, inner)):
        kept = splits.chosen(inner, wanted, folder.path)[0]
        return [(own.name, own.path / kept) for own in folder.children]
    slashed = [own for own in nested if _has_slash(own)] if len(nested) < len(branches) else []
    # As in n01443537/images or otter/otter, such a folder in a class is no class.
    is_wrapped = len(nested) == len(branches) and len(inner) == 1
    unsure = [own for own in nested if own not in slashed and not (is_wrapped or _is_wrapper(own))]
    # T-shirt/top may be one name, and mammal/otter two.
    is_chain = any(len(own.branches) == 1 for own in unsure)
    if is_chain or (unsure and len(branches) - len(unsure) <= len(unsure)):
        raise _question(folder)
    if unsure:
        progress.note(f"{quoted(own.name for own in unsure[:5])}: subfolders count as one class")
    return [
        (f"{own.name}/{own.branches[0].name}" if own in slashed else own.name, own.path)
        for own in folder.children
    ]


def _note_left_out(folder: Folder) -> None:
    if others := [own.name for own in folder.subfolders if not (own.has_pictures or own.is_empty)]:
        progress.note(f"{folder.path}: left out {quoted(others[:5])}, which hold no images")
    if folder.pictures and folder.branches:
        progress.note(f"{folder.path}: left out {folder.pictures:,} images in no class folder")


def layout_of(path: Path, wanted: str, level: int | None) -> Layout:
    """`level` counts folders from `path`: its own subfolders are level 1."""
    folder, split = Folder(path), None
    while folder.depth + 1 != level:
        if inner := _in_split(folder, wanted):
            split = wanted
        elif len(folder.branches) == 1 and not folder.branches[0].is_leaf:
            if not level and _filed_by_letter(folder):
                break
            inner = folder.branches[0]
            split = split or splits.kind_of(inner.name)
        else:
            break
        _note_left_out(folder)
        folder = inner
    _note_left_out(folder)
    if level:
        found = [folder]
        for _ in range(min(level - folder.depth, 100)):
            found = [own for parent in found for own in parent.children]
        classes = sorted((own.name, own.path) for own in found)
    elif filed := _filed_by_letter(folder):
        classes = [(own.path.relative_to(folder.path).as_posix(), own.path) for own in filed]
    elif len(folder.children) > 1:
        classes = _evident_classes(folder, wanted)
    else:
        classes = [(own.name, own.path) for own in folder.children]
    if len(classes) < 2:
        where = f" at --class_level {level}" if level else ""
        raise CuplError(
            f"{folder.path} needs a subfolder for each class, and has {len(classes)}{where}. If "
            "the labels are in a table, pass that CSV file instead"
        )
    return Layout(folder.path, split, classes)
