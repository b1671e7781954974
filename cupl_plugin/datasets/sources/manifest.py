"""Manifests: a table with a row for each image file."""

import os
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin import progress
from cupl_plugin.datasets import columns, splits
from cupl_plugin.datasets.dataset import UNLABELLED, Dataset
from cupl_plugin.datasets.pictures import MEDIA_SUFFIXES
from cupl_plugin.datasets.sources import folder
from cupl_plugin.datasets.sources.file_finder import FileFinder
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError, tables
from prompt_bank.errors import printable, quoted
from prompt_bank.names import spaced

_ROWS_SNIFFED = 50
_NO_VALUE = {"NA", "N/A", "n/a", "#N/A", "NaN", "NULL"}  # As R, spreadsheets and SQL write it.
_SUFFIX = "|".join(map(re.escape, MEDIA_SUFFIXES))
_PATH_THEN_LABEL = re.compile(rf"(.*?(?:{_SUFFIX}))(?:\s+(.*))?", re.IGNORECASE)


def _is_picture(cell: str) -> bool:
    return cell.lower().endswith(MEDIA_SUFFIXES)


def _start_of(path: str) -> str:
    with open(path, "rb") as file:
        return file.read(20_000).decode("utf-8-sig", "replace")


def names_images(path: str) -> bool:
    """Whether a text file starts like a list of images, not of classes or datasets."""
    return bool(re.search(rf"(?i)\w({_SUFFIX})([\s,;|\"]|$)", _start_of(path)))


def takes(spec: DatasetSpec) -> bool:
    is_text = spec.name.lower().endswith(".txt") and os.path.isfile(spec.name)
    is_table = spec.name.lower().endswith(tables.SUFFIXES) and not os.path.isdir(spec.name)
    return is_table or (is_text and names_images(spec.name))


def _table(path: str) -> columns.Table:
    rows = tables.without_titles(tables.read_rows(path))
    if all(len(row) == 1 and _PATH_THEN_LABEL.fullmatch(row[0]) for row in rows):
        found = (_PATH_THEN_LABEL.fullmatch(row[0]) for row in rows)
        rows = [[match[1], match[2] or ""] for match in found if match]
    sniffed = rows[:_ROWS_SNIFFED]
    start = next((n for n, row in enumerate(sniffed) if any(map(_is_picture, row))), 1)
    headings, rows = rows[start - 1] if start and rows else [], rows[start:]
    if not rows:
        raise CuplError(f"{path} lists no images")
    width = len(headings) or Counter(map(len, sniffed)).most_common(1)[0][0]
    if spilt := next((row for row in rows if len(row) > width and any(row[width:])), None):
        raise CuplError(f"{path}: the row {quoted(spilt)} has extra cells: quote names with commas")

    @cache
    def cells(column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in rows]

    return columns.Table(path, headings or [str(n + 1) for n in range(width)], cells)


def _image_column(table: columns.Table, spec: DatasetSpec) -> int:
    if spec.image_column:
        return table.named(spec.image_column, "--image_column")
    every = range(len(table.headings))
    found = [n for n in every if any(map(_is_picture, table.cells(n)[:_ROWS_SNIFFED]))]
    if len(found) != 1:
        found = table.headed(columns.IMAGE_HEADING, found or every)
    if len(found) > 1:  # A path says more than the file name beside it.
        found = [n for n in found if re.search(r"[/\\]", table.cells(n)[0])]
    return table.only(found, "names the images", "--image_column")


class _Manifest:
    """The rows of one split."""

    def __init__(self, spec: DatasetSpec) -> None:
        self.source, table = spec.name, _table(spec.name)
        images = _image_column(table, spec)
        others = [n for n in range(len(table.headings)) if n != images]
        self.split_at = columns.split_column(table, spec, others)
        # A column without a heading is a data frame's index, or a spreadsheet's margin.
        others = [n for n in others if n != self.split_at and table.headings[n]]
        paths = table.cells(images)
        labels = [""] * len(paths)
        if others or spec.label_column:
            cells = table.cells(columns.label_column(table, spec, others))
            labels = ["" if cell in _NO_VALUE else cell for cell in cells]
        rows = columns.rows_in_split(table, self.split_at, spec.split, len(paths))
        if bare := [labels[row] for row in rows if labels[row] and not paths[row]]:
            raise CuplError(f"{spec.name}: a row has the label {bare[0]!r} and names no image")
        rows = [row for row in rows if paths[row]]
        self.written = [paths[row] for row in rows]
        self.labels, self.numbers = columns.numbered([labels[row] for row in rows])
        self.base = spec.root or os.path.dirname(spec.name)

    def _each_once(self, paths: list[str | None]) -> list[int]:
        numbers, rows = self.numbers.tolist(), dict[str, int]()
        for row, path in enumerate(paths):
            if path is None or (earlier := rows.setdefault(path, row)) == row:
                continue
            if numbers[earlier] == UNLABELLED:
                rows[path] = row
            elif numbers[row] != UNLABELLED:
                both = [self.labels[numbers[n]] for n in (earlier, row)]
                if spaced(both[0]) != spaced(both[1]):
                    raise CuplError(
                        f"{self.source} gives {self.written[row]!r} two labels: {quoted(both)}"
                    )
        if repeats := len(paths) - paths.count(None) - len(rows):
            progress.note(f"{self.source}: {repeats:,} rows repeat an image, which counts once")
        return [rows[path] for path in sorted(rows)]

    def located(self) -> tuple[list[str], list[str], NDArray[Any], list[str]]:
        """Paths, names and labels, by label and then path; and a line for each missing file."""
        finder = FileFinder(self.base)
        paths = [finder.find(cell) for cell in self.written]
        lost = [row for row, path in enumerate(paths) if path is None]
        if len(lost) == len(paths):
            raise CuplError(
                f"{self.source}: none of its images is in {self.base or '.'}, such as "
                f"{quoted(self.written[:5])}. Pass --dataset_root, the folder that they start from"
            )
        rows = np.array(self._each_once(paths))
        order = rows[np.argsort(self.numbers[rows], kind="stable")].tolist()
        missing = [f"{printable(finder.shown(self.written[row]))}: no such file" for row in lost]
        names = [finder.shown(self.written[row]) for row in order]
        return [paths[row] for row in order], names, self.numbers[order], missing


def open_dataset(spec: DatasetSpec) -> Dataset:
    manifest = _Manifest(spec)
    located = cache(manifest.located)

    name, split = splits.named_by_file(Path(spec.name), Path(spec.name).stem, spec.split)
    return Dataset(
        name=name,
        split=split if manifest.split_at is None else spec.split,
        classes=manifest.labels,
        templates=[],
        load_images=lambda: folder.images_of(*located()),
        load_labels=lambda: located()[2:],
        own=True,
        inputs=[spec.name],
    )


def local_paths(spec: DatasetSpec) -> list[str]:
    return [spec.name, *_Manifest(spec).located()[0]] if os.path.isfile(spec.name) else []
