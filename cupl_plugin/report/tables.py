"""The papers' table of results, as Markdown, CSV and LaTeX. Names stay text in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from cupl_plugin.evaluate.results import METRIC_NAMES, Result, comparisons, percent
from prompt_bank.errors import printable

HEADINGS = ["model", "dataset", "prompts", "metric", "score", "difference", "low", "high"]
HEADINGS += ["beyond noise", "note"]
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {"[": "{[}", "]": "{]}", "*": "{*}"}  # After \\, these would be its arguments.
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}


def rows_of(results: Iterable[Result]) -> list[list[str]]:
    rows = []
    for result in (result for group in comparisons(results) for result in group):
        row = [result.model_label, result.dataset_label, result.prompts]
        row += [METRIC_NAMES[result.metric], percent(result.score)]
        if gain := result.difference:
            row += [percent(value, "+") for value in (gain.value, gain.low, gain.high)]
            row += ["yes" if gain.beyond_noise else "no"]
        rows.append([*row, *[""] * (len(HEADINGS) - 1 - len(row)), result.images_note])
    return rows


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    def inert(cell: str) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        return f"'{cell}" if re.match(r"\s*[=+@-]", cell) and not _NUMBER.fullmatch(cell) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([inert(printable(c)) for c in r] for r in rows)
    return text.getvalue()


def as_markdown(rows: list[list[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        escaped = (re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(cell)) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    return line(HEADINGS) + "|---" * 4 + "|--:" * 4 + "|---|---|\n" + "".join(map(line, rows))


def as_latex(rows: list[list[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(printable(c).translate(str.maketrans(_LATEX)) for c in cells) + " \\\\\n"

    body = f"\\hline\n{line(HEADINGS)}\\hline\n{''.join(map(line, rows))}\\hline\n"
    return f"\\begin{{tabular}}{{llllrrrrll}}\n{body}\\end{{tabular}}\n"
