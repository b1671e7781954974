"""Parquet files as the `datasets` library writes them: image bytes, a label, and a file a split."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin.cache import files_under, is_hidden
from cupl_plugin.datasets import columns, splits
from cupl_plugin.datasets.dataset import Dataset, Images
from cupl_plugin.datasets.pictures import DECODER
from cupl_plugin.datasets.sources import folder, folder_levels
from cupl_plugin.settings import DatasetSpec
from prompt_bank.errors import CuplError, printable, quoted

if TYPE_CHECKING:
    from cupl_plugin.datasets.sources.parquet_file import ParquetFile

SUFFIXES = (".parquet", ".pq")
_SHARD_NUMBER = re.compile(r"[-_.]?\d+-of-\d+.*|[-_.]\d+$")
_ENTRIES_SNIFFED = 30


def _file(path: Path, name: str) -> "ParquetFile":
    from cupl_plugin.datasets.sources.parquet_file import ParquetFile

    return ParquetFile(path, name)


def _sniffed(path: str, depth: int) -> Iterator[str]:
    """Some of a folder's parquet files, without a walk through a million images."""
    with os.scandir(path) as entries:
        some = [own for own in islice(entries, _ENTRIES_SNIFFED) if not is_hidden(own.name)]
    yield from (own.path for own in some if own.name.lower().endswith(SUFFIXES) and own.is_file())
    for own in some if depth else ():
        if own.is_dir() and os.access(own.path, os.R_OK):
            yield from _sniffed(own.path, depth - 1)


def _has_images(path: str) -> bool:
    """A folder of images may also hold a parquet file of features."""
    file = _file(Path(path), path)
    return any(map(file.holds_images, range(len(file.schema))))


def takes(spec: DatasetSpec) -> bool:
    place = folder.place_of(spec)
    if not (place and os.path.isdir(place)):
        return spec.name.lower().endswith(SUFFIXES)
    try:
        return any(map(_has_images, _sniffed(place, 2)))
    except CuplError:  # A damaged file matters only if the folder has nothing else.
        return not folder_levels.Folder(Path(place)).has_pictures


def _stem(name: str) -> str:
    stem = PurePosixPath(name).stem
    return _SHARD_NUMBER.sub("", stem) or stem


def files_of_split(names: Sequence[str], spec: DatasetSpec) -> list[str]:
    """By names such as data/test-00000-of-00002.parquet or test/0000.parquet."""

    is_divided = len(set(map(_stem, names))) > 1

    def split_of(name: str) -> str:
        parts = [_stem(name), *reversed(name.split("/")[:-1])]
        found = (own for own in parts if splits.kind_of(own) or own.lower() == spec.split.lower())
        return next(found, parts[0] if is_divided and "-of-" in name else "")

    found = {name: split_of(name) for name in names}
    if any(found.values()):
        wanted = splits.chosen(set(found.values()) - {""}, spec.split, spec.name)
        names = [name for name in names if found[name] in wanted]
    if len(folders := sorted({str(PurePosixPath(name).parent) for name in names})) > 1:
        raise CuplError(
            f"{spec.name} has parquet files in several folders, {quoted(folders[:10])}: add one "
            "to its name, after a slash"
        )
    return list(names)


def _cell(value: Any, names: list[str] | None, file: str) -> str:
    if value is None or value != value or (type(value) is int and value == -1):
        return ""
    if names is None or isinstance(value, str):
        return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if not 0 <= value < len(names):
        raise CuplError(f"{file} has the label {value}, and only {len(names):,} class names")
    return names[int(value)]


def _image_column(file: "ParquetFile", table: columns.Table, spec: DatasetSpec) -> str:
    among = list(range(len(table.headings)))
    among = [table.named(spec.image_column, "--image_column")] if spec.image_column else among
    if not (found := [n for n in among if file.holds_images(n)]):
        raise CuplError(
            f"{spec.name} holds no image bytes in {quoted(table.headings[n] for n in among)}. "
            "If it lists image files, save it as a CSV manifest"
        )
    found = table.headed(columns.IMAGE_HEADING, found) or found
    return table.headings[table.only(found, "holds the images", "--image_column")]


class _Split:
    """Only the first file is fetched until the rows are needed."""

    def __init__(self, spec: DatasetSpec, names: list[str], locate: Callable[[str], Path]) -> None:
        self.spec, self.names, self.rows = spec, names, cache(self._rows)
        self.file = cache(lambda number: _file(locate(names[number]), names[number]))
        first = self.file(0)
        headings = first.schema.names
        self.table = columns.Table(spec.name, headings, cache(self._cells))
        self.image = _image_column(first, self.table, spec)
        others = [n for n in range(len(headings)) if not first.holds_images(n)]
        self.split_at = columns.split_column(self.table, spec, [*filter(first.is_plain, others)])
        others = [n for n in others if n != self.split_at]
        others = [n for n in others if first.class_names(headings[n])] or others
        self.label_at, self.known = None, None
        if others or spec.label_column:
            self.label_at = columns.label_column(self.table, spec, others)
            self.known = first.class_names(headings[self.label_at])

    def files(self) -> list["ParquetFile"]:
        return [self.file(number) for number in range(len(self.names))]

    def _cells(self, column: int) -> list[str]:
        heading, cells = self.table.headings[column], list[str]()
        if not self.file(0).is_plain(column):
            raise CuplError(f"{self.spec.name}: the column {heading!r} must hold one value a row")
        for file in self.files():
            names = file.class_names(heading)
            cells += [_cell(value, names, file.name) for value in file.values(heading)]
        return cells

    def _rows(self) -> tuple[Sequence[int], list[str], NDArray[Any]]:
        """The split's rows, the classes, and each row's class."""
        count = sum(file.count for file in self.files())
        rows = columns.rows_in_split(self.table, self.split_at, self.spec.split, count)
        cells = [""] * count if self.label_at is None else self.table.cells(self.label_at)
        classes, labels = columns.numbered([cells[row] for row in rows], self.known or ())
        if self.known and len(classes) > len(set(self.known) - {""}):
            raise CuplError(f"the files of {self.spec.name} do not share one list of class names")
        return rows, classes, labels

    def images(self) -> Images:
        from cupl_plugin.datasets.sources.parquet_file import Cursor, Row

        files, (rows, _, labels) = self.files(), self.rows()
        if odd := next((file for file in files if self.image not in file.schema.names), None):
            raise CuplError(f"{odd.name} has no column {self.image!r}, as the other files do")
        stored = [
            (key, re.split(r"[/\\]", path or "")[-1], (number, line))
            for number, file in enumerate(files)
            for line, (key, path) in enumerate(file.index(self.image))
        ]
        stored = [stored[row] for row in rows]
        names = [
            printable(f"{files[number].name}, row {line}" + f" ({path})" * bool(path))
            for _, path, (number, line) in stored
        ]
        cursor = Cursor(files, self.image)
        images = Images(
            keys=[bytes.fromhex(key or "") for key, _, _ in stored],
            names=names,
            labels=labels,
            openers=[Row(cursor, place) for _, _, place in stored],
            decoder=DECODER,
            unreadable=[
                f"{names[n]}: no image bytes" for n, own in enumerate(stored) if not own[0]
            ],
        )
        # In the order of the same images in folders, so that both give one digest.
        order = sorted(range(len(images)), key=lambda n: (labels[n], stored[n][1]))
        return images.subset(np.array([n for n in order if images.keys[n]], int))


def open_files(
    name: str, spec: DatasetSpec, names: list[str], locate: Callable[[str], Path]
) -> Dataset:
    split = _Split(spec, names, locate)
    classes = columns.numbered([], split.known)[0] if split.known else split.rows()[1]
    numbers = {label: number for number, label in enumerate(split.known or ())}
    return Dataset(
        name=name,
        split=spec.split,
        classes=classes,
        templates=[],
        load_images=split.images,
        load_labels=lambda: (split.rows()[2], []),
        own=True,
        numbers=[numbers[label] for label in classes] if numbers else None,
    )


def local_paths(spec: DatasetSpec) -> list[str]:
    return [place] if os.path.exists(place := folder.place_of(spec) or spec.name) else []


def open_dataset(spec: DatasetSpec) -> Dataset:
    path = Path(folder.place_of(spec) or spec.name)
    if not path.exists():
        raise CuplError(f"there is no file {path}")
    if path.is_dir():
        found = [own for own in files_under(path) if own.lower().endswith(SUFFIXES)]
        names = files_of_split([Path(own).relative_to(path).as_posix() for own in found], spec)
        whole, base = Path(os.path.abspath(path)), path
        name, split = splits.named_by_file(whole, whole.name, spec.split)
    else:
        names, base = [path.name], path.parent
        name, split = splits.named_by_file(path, _stem(path.name), spec.split)
    dataset = open_files(name, spec, names, base.joinpath)
    dataset.split, dataset.inputs = split, [str(path)]
    return dataset
