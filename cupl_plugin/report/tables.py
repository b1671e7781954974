"""The paper's table as Markdown and LaTeX, and every row as CSV. Names stay text in each."""

import re
from collections.abc import Callable, Iterable

from cupl_plugin.evaluate.results import METRIC_NAMES, Result, percent
from cupl_plugin.report.labels import Labels
from cupl_plugin.report.methods import Row, origin_of
from cupl_plugin.report.paper import NOTHING, Table
from cupl_plugin.report.targets import HEADINGS, sealed
from prompt_bank.errors import printable
from prompt_bank.tables import as_csv

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {"[": "{[}", "]": "{]}", "*": "{*}"}  # After \\, these would be its arguments.
_LATEX |= {"±": r"$\pm$", NOTHING: "--"} | {mark: f"\\{mark}" for mark in "&%$#_{}"}


def long_csv(rows: Iterable[Row], labels: Labels, note_of: Callable[[Result], str]) -> str:
    lines: list[list[object]] = [list(HEADINGS)]
    for result, _, method in rows:
        origin = origin_of(result)
        cells: dict[str, object] = {
            "model": labels.model(result),
            "dataset": labels.dataset(result),
            "prompts": result.prompts,
            "metric": METRIC_NAMES[result.metric],
            "score": percent(result.score),
            "note": note_of(result),
            "method": method,
            "labelled images": result.labelled_images,
            "unlabelled images": result.unlabelled_images,
            "dropped classes": result.dropped_classes,
            "run": result.comparison.id,
            "bank digest": result.bank_digest or "",
        }
        cells |= {key: origin.get(key, "") for key in ("recipe", "llm", "seed")}
        if gain := result.difference:
            ends = {"difference": gain.value, "low": gain.low, "high": gain.high}
            cells |= {key: percent(value, "+") for key, value in ends.items()}
            cells["beyond noise"] = "yes" if gain.beyond_noise else "no"
            cells["baseline"] = result.baseline
        lines.append([cells.get(heading, "") for heading in HEADINGS])
    return as_csv(lines)


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text))

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |\n"

    headings, rows, numbers = table.as_text()
    rule = "".join("|--:" if n in numbers else "|---" for n in range(len(headings))) + "|\n"
    notes = "".join(f"{escaped(note)}\n" for note in table.notes)
    return sealed(f"{line(headings)}{rule}{''.join(map(line, rows))}\n{notes}", ".md")


def as_latex(table: Table) -> str:
    def escaped(text: str) -> str:
        return printable(text).translate(str.maketrans(_LATEX))

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(escaped, cells)) + " \\\\\n"

    headings, rows, numbers = table.as_text()
    kinds = "l" * numbers.start + "r" * len(numbers) + "p{4cm}" * (len(headings) - numbers.stop)
    body = f"\\hline\n{line(headings)}\\hline\n{''.join(map(line, rows))}\\hline\n"
    notes = "\n".join(map(escaped, table.notes))
    text = f"\\begin{{tabular}}{{{kinds}}}\n{body}\\end{{tabular}}\n"
    return sealed(f"{text}\\par\\smallskip{{\\footnotesize {notes}\\par}}\n", ".tex")
