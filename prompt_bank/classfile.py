"""Class lists as people save them: text, a CSV column or JSON."""

import csv
import io
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from prompt_bank import files
from prompt_bank.errors import CuplError, quoted
from prompt_bank.matching import spaced

MAX_CLASSES = 100_000
_HEADING = re.compile(r"((class|label|category) ?)?names?|class(es)?|labels?|categor(y|ies)")
_WORDNET_LINE = re.compile(r"(n\d{8})[\s,:;]+([^,]+).*")
_NUMBERED_LINE = re.compile(r"(\d{1,6})(?:[.:)]?\s+|[,;:])(\S.*)")


class ClassName(NamedTuple):
    name: str
    wordnet_id: str | None = None


def _from_json(path: Path) -> list[str]:
    value = files.read_json(path)
    if isinstance(value, dict) and set(value) == {str(n) for n in range(len(value))}:
        value = [value[str(n)] for n in range(len(value))]
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise CuplError(f'{path} must hold a JSON list of class names, such as ["cat", "dog"]')
    return value


def _rows(path: Path) -> list[list[str]]:
    text = files.read_text(path)
    if hint := re.match(r"sep=(.)\r?\n", text):  # Excel's own first line.
        delimiter, text = hint[1], text[hint.end() :]
    else:
        first_line = re.sub(r'"[^"]*"', "", text.lstrip(" \r\n")).partition("\n")[0]
        delimiter = max(",\t;|", key=first_line.count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise CuplError(f"{path}, line {reader.line_num}: {error}") from None
    return [row for row in rows if any(row)]


def _from_table(path: Path, column: str | None) -> list[str]:
    rows = _rows(path)
    if not rows:
        return []
    width = len(rows[0])
    if column and column.isdecimal() and int(column):
        index = int(column) - 1
    else:
        heading = re.compile(re.escape(spaced(column))) if column else _HEADING
        found = [n for n, cell in enumerate(rows[0]) if heading.fullmatch(spaced(cell))]
        if len(found) > 1:  # A "label" column of numbers often stands beside the names.
            found = [n for n in found if not all("".join(r[n : n + 1]).isdigit() for r in rows[1:])]
        if len(found) != 1:
            raise CuplError(
                f"{path}: cannot tell which column holds the classes; its first row is "
                f"{quoted(rows[0])}. Pass --column HEADING, or without headings --column NUMBER"
            )
        index, rows = found[0], rows[1:]
    for row in rows:
        if not "".join(row[index : index + 1]) or any("\n" in cell for cell in row[index:][:1]):
            raise CuplError(f"{path}: the row {quoted(row)} has no one-line class name")
    if spilt := next((row for row in rows if any(row[width:])), None):
        raise CuplError(f"{path}: the row {quoted(spilt)} has extra cells: quote names with commas")
    return [row[index] for row in rows]


def _from_text(path: Path) -> list[str]:
    lines = files.nonblank_lines(files.read_text(path))
    if lines and (_HEADING.fullmatch(spaced(lines[0])) or lines[0].startswith("# ")):
        raise CuplError(f"{path}: is {lines[0]!r} a heading or a class? Remove it, or use JSON")
    if len(lines) == 1 and re.search("[,;\t]", lines[0]) and not _WORDNET_LINE.match(lines[0]):
        raise CuplError(f"{path} has one line, {lines[0][:60]!r}: put each class on its own line")
    numbered = [m for line in lines if (m := _NUMBERED_LINE.fullmatch(line))]
    numbers = [int(m[1]) for m in numbered]
    counts_up = any(numbers == list(range(first, first + len(lines))) for first in (0, 1))
    # "1 euro, 2 euro" counts up too, but there the numbers are what tells the names apart.
    if counts_up and len({m[2] for m in numbered}) > max(1, len(lines) // 2):
        return [m[2] for m in numbered]
    return lines


def without_numbering(names: list[str]) -> list[str]:
    """`001.Black_footed_Albatross` loses its number, if every name is numbered so."""
    numbered = [m[1] for name in names if (m := re.fullmatch(r"\d+\.\s*([^\W\d].*)", name))]
    return numbered if len(numbered) == len(names) else names


def _composed(name: str) -> str:
    """One spelling for names that look alike, so that they share their cached replies."""
    return unicodedata.normalize("NFC", re.sub("[\t\xa0]", " ", name)).strip()


def read_classes(path: files.AnyPath, column: str | None = None) -> list[ClassName]:
    """The classes in a file. `column` is a CSV column's heading, or its number from 1."""
    file = Path(path)
    if file.suffix.lower() == ".json":
        names = _from_json(file)
    elif column or file.suffix.lower() in (".csv", ".tsv"):
        names = _from_table(file, column)
    else:
        names = _from_text(file)
    names = without_numbering([_composed(name) for name in names if name.strip()])
    if not 0 < len(names) <= MAX_CLASSES:
        raise CuplError(f"{path} lists {len(names)} classes; it needs 1 to {MAX_CLASSES:,}")
    if odd := next((n for n in names if len(n) > 1000 or re.search("[\x00-\x1f]", n)), None):
        raise CuplError(f"{path}: {odd[:40]!r} is no class name; is the file UTF-8 text?")
    if len(names) > 2 * len(set(names)):
        raise CuplError(f"{path} repeats most of its names: list each class once, not each image")
    return [
        ClassName(m[2].strip(), m[1]) if (m := _WORDNET_LINE.fullmatch(name)) else ClassName(name)
        for name in names
    ]
