"""Which columns of a manifest or a parquet file hold the labels and the splits."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin import progress
from cupl_plugin.datasets import splits
from cupl_plugin.datasets.dataset import UNLABELLED
from cupl_plugin.settings import DatasetSpec
from prompt_bank.errors import CuplError, quoted
from prompt_bank.names import is_id
from prompt_bank.tables import heading

IMAGE_HEADING = re.compile(
    r"((rel|relative|full) )?(image|img|photo|picture|pic|file|path|fname|id)s? ?(file)? ?"
    r"(name|path|id)?s?"
)
_LABEL_HEADING = re.compile(
    r"(\w+ )?(labels?|class(es)?|categor(y|ies)|species|breed|target|tags?|truth|annotation|y|gt)"
    r"( ?(names?|ids?|index|idx|text))?"
)
_GUESS_HEADING = re.compile(r"guess|(pred|predicted|guessed|second|runner) .*")
_SPLIT_HEADING = re.compile(r"(\w+ )?(split|partition)s?( name)?")
# These head a column of splits only if its cells say so.
_LOOSE_SPLIT_HEADING = re.compile(r"(\w+ ?)?sets?|fold|usage|phase|stage|mode|type|group|\d+")


@dataclass
class Table:
    source: object
    headings: list[str]  # Numbers from 1, for a table that has none.
    cells: Callable[[int], list[str]]

    def named(self, wanted: str, flag: str) -> int:
        found = [n for n, own in enumerate(self.headings) if heading(own) == heading(wanted)]
        if not found and wanted.isdecimal() and 0 < int(wanted) <= len(self.headings):
            return int(wanted) - 1
        return self.only(found, f"is {wanted!r}", flag)

    def headed(self, pattern: re.Pattern[str], among: Sequence[int]) -> list[int]:
        return [n for n in among if pattern.fullmatch(heading(self.headings[n]))]

    def only(self, found: Sequence[int], role: str, flag: str) -> int:
        if len(found) != 1:
            raise CuplError(
                f"{self.source}: cannot tell which column {role}; it has "
                f"{quoted(self.headings[:20])}. Pass {flag} with a heading, or a number from 1"
            )
        return found[0]


def split_column(table: Table, spec: DatasetSpec, among: Sequence[int]) -> int | None:
    if spec.split_column:
        return table.named(spec.split_column, "--split_column")
    found = [n for n in table.headed(_SPLIT_HEADING, among) if any(table.cells(n))]
    for n in [] if found else table.headed(_LOOSE_SPLIT_HEADING, among):
        values = set(table.cells(n)) - {""}
        found += [n] if values and all(map(splits.is_split, values)) else []
    return table.only(found, "holds the splits", "--split_column") if found else None


def rows_in_split(table: Table, column: int | None, split: str, count: int) -> Sequence[int]:
    if column is None:
        return range(count)
    cells = table.cells(column)
    wanted = splits.chosen(set(cells) - {""}, split, table.source)
    if odd := sorted(own for own in set(cells) - set(wanted) if not splits.is_split(own)):
        progress.note(f"{table.source}: left out the rows whose split is {quoted(odd[:5])}")
    return [row for row, cell in enumerate(cells) if cell in wanted]


def _without_their_ids(table: Table, found: list[int]) -> list[int]:
    """Of `class_id` and `class_name`, the names: if the two say the same."""
    words = [n for n in found if not all(map(is_id, set(table.cells(n)) - {""}))]

    def restates(ids: int, names: int) -> bool:
        pairs = set(zip(table.cells(ids), table.cells(names), strict=True))
        return len(pairs) == len({one for one, _ in pairs}) == len({other for _, other in pairs})

    return [n for n in found if n in words or not any(restates(n, other) for other in words)]


def label_column(table: Table, spec: DatasetSpec, among: Sequence[int]) -> int:
    if spec.label_column:
        return table.named(spec.label_column, "--label_column")
    among = [n for n in among if n not in table.headed(_GUESS_HEADING, [n])]
    found = table.headed(_LABEL_HEADING, among) or list(among)
    if len(found) > 1:
        plain = [n for n in found if heading(table.headings[n]) == "label"]
        found = _without_their_ids(table, found) if len(found) <= 4 else found
        found = [n for n in plain if n in found] or found
    return table.only(found, "holds the labels", "--label_column")


def numbered(cells: Sequence[str], known: Sequence[str] = ()) -> tuple[list[str], NDArray[Any]]:
    """The labels in the order that folders of those names would have, and each cell's place."""
    labels = sorted({*cells, *known} - {""})
    places = {label: number for number, label in enumerate(labels)} | {"": UNLABELLED}
    return labels, np.array([places[cell] for cell in cells], np.int32)
