"""Class lists as people save them. Each type of file has one reader; any other is refused."""

import ast
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from prompt_bank import files, tables
from prompt_bank.errors import CuplError, quoted
from prompt_bank.names import (
    composed,
    is_id,
    numbered,
    spaced,
)
from prompt_bank.tables import Row, cell_at, heading

_NAME_HEADING = re.compile(r"(\w+ )*names?|class(es|names?)?|labels?|categor(y|ies)")
_PLAIN_HEADING = re.compile(r"((class|label|category) ?)?names?|class(es)?|labels?|categor(y|ies)")
# As a first row, these may be a heading or a class.
_LIKELY_HEADING = re.compile(
    r"species|(breed|animal|type|kind|object|item|product|title|tag|taxon|value|word)s?"
)
_ID_HEADING = re.compile(r"(\w+ )*(ids?|index|idx|numbers?|no|codes?|wnid|synset|folder)")
_NOT_A_NAME = re.compile(r"""^(#|//|--|[-*•] |<\w)|^['"].*['"],?$|[{}\[\]=]|^\w+:(\s|$)|,$""")
_HOLDERS = ("id2label", "names", "classes", "labels", "categories", "label2id", "class_to_idx")


class Listing(NamedTuple):
    """What a file lists: a name a row, perhaps beside its ids and other columns."""

    rows: list[Row]
    names_at: int | None = None  # None for a table, whose columns are not known yet.


def _no_list(path: object) -> CuplError:
    return CuplError(
        f'{path} must hold a list of class names, such as ["cat", "dog"], or a mapping from ids '
        "to names (in YAML, under `names:`)"
    )


def _records(value: list[dict[str, Any]]) -> Listing:
    """A list such as COCO's categories is a table."""
    keys = [key for key, cell in value[0].items() if isinstance(cell, str | int)]
    return Listing([list(map(str, keys)), *([str(own.get(k, "")) for k in keys] for own in value)])


def _indexed(path: Path, value: Any) -> Listing:
    """A list of names, or a mapping between ids and names."""
    if isinstance(value, list) and value and all(isinstance(own, dict) for own in value):
        return _records(value)
    if isinstance(value, dict):
        for inner in (value[key] for key in _HOLDERS if isinstance(value.get(key), list | dict)):
            are_names = isinstance(inner, list) and all(isinstance(own, str) for own in inner)
            return _indexed(path, dict(enumerate(inner)) if are_names else inner)
        has_ids = any(is_id(str(key)) for key in value)
        if value and not has_ids and all(str(own).isdecimal() for own in value.values()):
            value = {number: name for name, number in value.items()}
        rows = [[k, *v] if isinstance(v, list) else [k, v] for k, v in value.items()]
        rows = [[str(key), *rest] for key, *rest in rows]
        if all(row[0].isdecimal() for row in rows):
            rows.sort(key=lambda row: int(row[0]))
    else:
        rows = [[name] for name in value] if isinstance(value, list) else [[value]]
    # ImageNet's index gives an id and a name; any other list is sentences or synonyms.
    if all(all(isinstance(c, str) for c in row) and all(map(is_id, row[1:-1])) for row in rows):
        from_lists = isinstance(value, dict) and any(type(v) is list for v in value.values())
        if not from_lists or all(len(row) == 3 for row in rows):
            return Listing(rows, -1)
    raise _no_list(path)


def _from_json(path: Path) -> Listing:
    return _indexed(path, files.read_json(path))


def _from_yaml(path: Path) -> Listing:
    return _indexed(path, files.parse_yaml(files.read_text(path), path))


def _from_table(path: Path) -> Listing:
    rows = tables.without_titles(tables.read_rows(path))
    # Above a single column, a title shows only by the heading under it.
    singles = [row[0] for row in takewhile(lambda row: not any(row[1:]), rows[:4])]
    headed = [n for n, cell in enumerate(singles) if _PLAIN_HEADING.fullmatch(heading(cell))]
    return Listing(rows[headed[0] :] if headed else rows)


def _from_literal(path: Path, text: str) -> Listing:
    """A list or dict as Python prints it, in which `'otter, river otter'` lists synonyms."""
    try:
        value = ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        raise CuplError(f"{path} starts like JSON or Python, and is neither") from None
    rows = _indexed(path, value).rows
    return Listing([[*row[:-1], row[-1].partition(",")[0]] for row in rows], -1)


def _from_text(path: Path) -> Listing:
    text = files.read_text(path).strip()
    if text.startswith(("{", "[")):
        return _from_literal(path, text[: files.MAX_YAML_CHARACTERS])
    lines = files.nonblank_lines(text)
    if not lines or all(re.match(r"n\d{8}\b", line) for line in lines):
        return Listing([[line] for line in lines], -1)
    if all("\t" in line for line in lines):
        return _from_table(path)
    if pairs := numbered([composed(line) for line in lines]):
        return Listing(list(map(list, pairs)), -1)
    if len(lines) > 1 and all(re.search("[,;]", line) for line in lines):
        if not all(re.fullmatch(r"[^,;]+(, [^,;]+)+", line) for line in lines):
            return _from_table(path)
    elif _PLAIN_HEADING.fullmatch(heading(lines[0])):
        raise CuplError(f"{path}: is {lines[0]!r} a heading or a class? Remove it, or use JSON")
    if len(lines) == 1 and re.search("[,;\t]", lines[0]):
        raise CuplError(f"{path} has one line, {lines[0][:60]!r}: put each class on its own line")
    if odd := next(
        (line for line in lines if _NOT_A_NAME.search(line) and line.isprintable()), None
    ):
        raise CuplError(f"{path}: is {odd[:60]!r} a class? Write bare names, or use a JSON list")
    return Listing([[line] for line in lines], -1)


_READERS: dict[str, Callable[[Path], Listing]] = {
    **dict.fromkeys(["", ".txt", ".names", ".labels", ".list", ".lst"], _from_text),
    **dict.fromkeys(tables.SUFFIXES, _from_table),
    **dict.fromkeys([".yaml", ".yml"], _from_yaml),
    ".json": _from_json,
}


def _listing(path: Path, as_table: bool = False) -> Listing:
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise CuplError(f"{path}: cannot read {path.suffix} files; use .txt, .csv, .json or .yaml")
    return (_from_table if as_table and reader is _from_text else reader)(path)


def _is_ids(rows: list[Row], column: int) -> bool:
    return 2 * sum(is_id(cell_at(row, column) or "0") for row in rows) > len(rows)


def _has_headings(path: Path, rows: list[Row]) -> bool | None:
    """None if the first row could be either."""
    first, body = rows[0], rows[1:] or rows
    if any(map(is_id, first)):
        return False
    known = (_NAME_HEADING, _ID_HEADING)
    if any(pattern.fullmatch(heading(cell)) for cell in first for pattern in known):
        return True
    if any(cell and _is_ids(body, n) for n, cell in enumerate(first)):
        return True
    word = heading(first[0])
    stands_out = len(rows) > 2 and not first[0].islower() and all(r[0].islower() for r in body)
    titled = word.removesuffix("s") == heading(path.stem).removesuffix("s")
    return None if stands_out or titled or _LIKELY_HEADING.fullmatch(word) else False


def _names_column(path: Path, rows: list[Row], column: str | None, skip: int | None) -> Listing:
    """The table without its headings, and the column that holds the names."""
    if column and not column.isdecimal():
        found = [n for n, cell in enumerate(rows[0]) if heading(cell) == heading(column)]
        headed: bool | None = True
    else:
        headed = _has_headings(path, rows)
        body = rows[1:] if headed else rows
        found = [n for n in range(len(rows[0])) if n != skip and not _is_ids(body, n)]
        if column:
            found, headed = [int(column) - 1] if int(column) else [], bool(headed)
        elif headed and len(found) > 1:
            patterns = (_NAME_HEADING, _LIKELY_HEADING)
            found = [n for n in found if any(p.fullmatch(heading(rows[0][n])) for p in patterns)]
        elif not found and skip is None:  # Ids alone; --names may yet say what they mean.
            found = [0] if len(rows[0]) == 1 else []
    if len(found) != 1 or headed is None:
        raise CuplError(
            f"{path}: cannot tell which column holds the classes; its first row is "
            f"{quoted(rows[0])}. Pass --column HEADING, or without headings --column NUMBER"
        )
    width, rows = len(rows[0]), rows[1:] if headed else rows
    for row in rows:
        if any(row[width:]):
            raise CuplError(
                f"{path}: the row {quoted(row)} has extra cells: quote names with commas"
            )
        if not cell_at(row, found[0]) or "\n" in row[found[0]]:
            raise CuplError(f"{path}: the row {quoted(row)} has no one-line class name")
    return Listing(rows, found[0])


def read_labels(path: files.AnyPath, column: str | None = None) -> list[str]:
    """Each class as the file writes it, behind its WordNet id if the file has one."""
    rows, names_at = _listing(Path(path), as_table=bool(column))
    if names_at is None:
        rows, names_at = _names_column(Path(path), rows, column, None) if rows else ([], 0)
    elif any(len(row) > 1 and not is_id(row[0]) for row in rows):
        raise _no_list(path)
    labels = []
    for row in rows:
        ids = [cell for cell in row if re.fullmatch(r"n\d{8}", cell)]
        if name := row[names_at or 0].strip():
            labels.append(f"{ids[0]} {name}" if ids and ids[0] != name else name)
    if len(labels) > 2 * len(set(labels)):
        raise CuplError(f"{path} repeats most of its names: list each class once, not each image")
    return labels


def _key(label: str) -> str:
    """A spreadsheet turns 007 into 7, and a data frame turns 7 into 7.0."""
    number = re.fullmatch(r"0*(\d+?)(\.0+)?", label)
    return number[1] if number else spaced(label)


def read_mapping(path: files.AnyPath, labels: Sequence[Sequence[str]]) -> dict[int, str]:
    """The name that a --names file gives each label, by position. A label has several spellings."""
    file = Path(path)
    rows, names_at = _listing(file)
    if names_at is not None and all(len(row) == 1 for row in rows):
        lines = [row[0] for row in rows]
        pairs = [re.split(r"\s*[,;\t]\s*|\s+", line, maxsplit=1) for line in lines]
        by_id = all(is_id(pair[0]) for pair in pairs)
        rows = pairs if by_id else tables.parse_rows("\n".join(lines), path)
    places: dict[str, list[int]] = {}
    for number, spellings in enumerate(labels):
        for key in set(map(_key, spellings)):
            places.setdefault(key, []).append(number)
    width = max(map(len, rows), default=0)
    hits = [sum(_key(cell_at(row, n) or " ") in places for row in rows) for n in range(width)]
    if width < 2 or not any(hits):
        some = quoted(spellings[0] for spellings in labels[:3])
        raise CuplError(f"--names {path} must pair labels, such as {some}, with their names")
    keys_at = hits.index(max(hits))
    if width == 2:
        names_at = 1 - keys_at
    elif names_at is None:
        rows, names_at = _names_column(file, rows, None, keys_at)
    names: dict[int, str] = {}
    for row in rows:
        name = composed(cell_at(row, (names_at or 0) % width))
        if re.fullmatch(r"n\d{8}", key := cell_at(row, keys_at)):
            name = name.partition(",")[0]  # Synonyms follow.
        for number in places.get(_key(key or " "), []) if name else []:
            if names.setdefault(number, name) != name:
                raise CuplError(f"{path} names {key!r} twice: {names[number]!r} and {name!r}")
    return names
