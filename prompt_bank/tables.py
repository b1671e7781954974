"""CSV and TSV as spreadsheets save them, and as spreadsheets can safely open them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from prompt_bank import files
from prompt_bank.errors import CuplError, printable
from prompt_bank.names import spaced, split_humps

SUFFIXES = (".csv", ".tsv")
Row = list[str]
_FORMULA = re.compile(r"'*\s*[=+@-]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_ROWS_SNIFFED = 50


def _reader(text: str, delimiter: str) -> Iterator[Row]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _delimiter(text: str) -> str:
    """The mark that splits the most rows alike."""

    def agreement(delimiter: str) -> tuple[float, int]:
        rows = [row for row in islice(_reader(text, delimiter), _ROWS_SNIFFED) if any(row)]
        width, times = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        return (times / len(rows), width) if width > 1 else (0, 0)

    best = max("\t;,|", key=agreement)
    return best if agreement(best)[0] > 0.5 else ","


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def parse_rows(text: str, name: object) -> list[Row]:
    """The rows that hold anything, with their cells trimmed."""
    try:
        if hint := re.match(r"sep=(.)\r?\n", text):  # Excel's own first line.
            delimiter, text = hint[1], text[hint.end() :]
        else:
            delimiter = _delimiter(text[:200_000])
        rows = ([_unguarded(cell.strip()) for cell in row] for row in _reader(text, delimiter))
        return [row for row in rows if any(row)]
    except csv.Error as error:
        raise CuplError(f"{name} is not a readable table: {error}") from None


def read_rows(path: files.AnyPath) -> list[Row]:
    return parse_rows(files.read_text(path), path)


def heading(cell: str) -> str:
    """`ClassId`, `class_id` and `Class-ID` are all `class id`."""
    return spaced(re.sub(r"[\W_]+", " ", " ".join(split_humps(cell))))


def cell_at(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def without_titles(rows: list[Row]) -> list[Row]:
    """Drops the rows of a single cell that stand above a wider table."""
    filled = [sum(map(bool, row)) for row in rows[:_ROWS_SNIFFED]]
    start = next((n for n, count in enumerate(filled) if count > 1), 0)
    is_wide = 2 * sum(count > 1 for count in filled[start:]) > len(filled[start:])
    return rows[start:] if is_wide and start < len(rows) - 1 else rows


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    def inert(cell: str) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([inert(printable(c)) for c in r] for r in rows)
    return text.getvalue()
