"""`cupl report`: one page, with its data, script and plotting library inside it."""

import base64
import gzip
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from cupl_plugin.evaluate.results import Result, comparisons
from cupl_plugin.evaluate.results_folder import read_results, stale
from cupl_plugin.report import analysis, paper, pictures, sweeps, tables
from cupl_plugin.report.labels import Labels
from cupl_plugin.report.methods import Row, grouped, rows_of
from cupl_plugin.report.targets import report_targets
from prompt_bank import CuplError, files, outputs

_PAGE = Path(__file__).with_name("page")
Found = list[tuple[Path, Result]]


def _note_maker(found: Found, allow_stale: bool) -> Callable[[Result], str]:
    """What must stand beside a row's number."""
    causes = stale(found)
    if causes and not allow_stale:
        raise CuplError("\n".join([*causes, "Run `cupl eval` again, or pass --allow_stale"]))
    outdated = {id(result) for path, result in found if causes and stale([(path, result)])}

    def note_of(result: Result) -> str:
        notes = [result.images_note]
        if result.left_out:
            notes.append(f"scored without {result.left_out:,} images whose labels a bank saw")
        if count := result.dropped_classes:
            notes.append(f"dropped {count:,} of its classes, which the dataset lacks")
        if id(result) in outdated:
            notes.append("stale: its bank has changed since")
        return "; ".join(filter(None, notes))

    return note_of


def _views(
    found: Found, rows: list[Row], labels: Labels, note_of: Callable[[Result], str], images: bool
) -> dict[str, Any]:
    paths = {id(result): path for path, result in found}
    views, offered = [], []
    for run, own in grouped(rows, lambda row: row.result.comparison).items():
        group, first = [(paths[id(row.result)], row.result) for row in own], own[0].result
        details = [analysis.details_of(*pair) for pair in group]
        view = analysis.describe(group, details)
        for shown, row in zip(view["sets"], own, strict=True):
            shown |= {"method": row.method, "note": note_of(row.result)}
        views.append(view | {"id": run.id, "dataset": labels.dataset(first)})
        views[-1]["model"] = labels.model(first)
        standard = details[0] if first.kind == "standard" else None
        offered.append(pictures.candidates([*filter(None, details)], standard) if images else [])
    return {"views": views, "jpegs": pictures.share_out(views, offered)}


def _linked(table: paper.Table) -> dict[str, Any]:
    """The table, each cell with the rows that it stands for."""
    lines = [
        asdict(replace(line, cells={}))
        | {
            "rows": [
                [(r.comparison.id, r.prompts) for r in line.cells.get(c, [])] for c in table.columns
            ]
        }
        for line in table.lines
    ]
    return {"columns": table.columns, "lines": lines, "notes": table.notes}


def _html(jpegs: list[str], **data: object) -> str:
    # Packed, the data is a third of the size, and no text in it can end the script that holds it.
    packed = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(_PAGE), autoescape=True)
    return environment.get_template("report.html").render(
        data=base64.b64encode(packed).decode(), jpegs=jpegs, plotly=get_plotlyjs()
    )


def write_report(
    folders: Sequence[files.AnyPath],
    output: files.AnyPath,
    images: bool = True,
    force: bool = False,
    allow_stale: bool = False,
) -> list[Result]:
    """Write the page, and its tables as `.md`, `.csv` and `.tex` beside it."""
    outputs.claim(report_targets(output), force=force)
    found = read_results(folders)
    note_of = _note_maker(found, allow_stale)
    results = [result for group in comparisons(r for _, r in found) for result in group]
    rows, labels = rows_of(results), Labels(results)
    table = paper.table_of(rows, labels, note_of)
    texts = {
        ".md": tables.as_markdown(table),
        ".csv": tables.long_csv(rows, labels, note_of),
        ".tex": tables.as_latex(table),
    }
    data = _views(found, rows, labels, note_of, images)
    data |= {"table": _linked(table), "tables": texts}
    data["sweeps"] = {axis: sweeps.sweep(rows, labels, axis) for axis in sweeps.AXES}
    files.write(output, _html(**data))
    for suffix, text in texts.items():
        files.write(Path(output).with_suffix(suffix), text)
    return results
