"""A paper's table: methods as rows, datasets as columns, means over seeds and over datasets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev, variance

from cupl_plugin.evaluate.results import METRIC_NAMES, Difference, Result, percent
from cupl_plugin.report import published
from cupl_plugin.report.labels import Labels
from cupl_plugin.report.methods import Row, grouped, origin_of

_Z_95 = 1.959964
NOTHING = "–"
Cells = dict[str, list[Result]]  # By column: a result for each seed.


@dataclass
class Line:
    model: str
    method: str
    scores: list[str]
    mean: str = NOTHING
    gain: str = ""
    sign: int = 0  # Of the gain, if it is beyond noise.
    seeds: str = ""
    note: str = ""
    cells: Cells = field(default_factory=dict)


@dataclass
class Table:
    columns: list[str]
    lines: list[Line]
    notes: list[str]

    def as_text(self) -> tuple[list[str], list[list[str]], range]:
        """Headings, rows, and which columns hold numbers. An idle column is left out."""
        lines = self.lines
        left = (
            {"model": [line.model for line in lines]} if len({n.model for n in lines}) > 1 else {}
        )
        left["method"] = [line.method for line in lines]
        right = {"mean": [line.mean for line in lines]} if len(self.columns) > 1 else {}
        right["difference (95% interval)"] = [line.gain for line in lines]
        if any(line.seeds not in ("", "1") for line in lines):
            right["seeds"] = [line.seeds for line in lines]
        numbers = range(len(left), len(left) + len(self.columns) + len(right))
        if any(line.note for line in lines):
            right["note"] = [line.note for line in lines]
        rows = [
            [*(c[n] for c in left.values()), *line.scores, *(c[n] for c in right.values())]
            for n, line in enumerate(lines)
        ]
        return [*left, *self.columns, *right], rows, numbers


def _spread(scores: Sequence[float]) -> str:
    return percent(fmean(scores)) + (f" ± {percent(stdev(scores))}" if len(scores) > 1 else "")


def mean_gain(cells: Sequence[Sequence[Difference]]) -> Difference:
    """The mean over datasets of the mean over seeds, with its 95% interval.

    Datasets have separate images, so their variances add. A dataset's seeds share their images, so
    its margin does not shrink with them: the spread between seeds comes on top.
    """
    squared = 0.0
    for gains in cells:
        squared += fmean((gain.high - gain.low) / 2 for gain in gains) ** 2
        if len(gains) > 1:
            squared += _Z_95**2 * variance([gain.value for gain in gains]) / len(gains)
    centre = fmean(fmean((gain.low + gain.high) / 2 for gain in gains) for gains in cells)
    value = fmean(fmean(gain.value for gain in gains) for gains in cells)
    margin = math.sqrt(squared) / len(cells)
    return Difference(value=value, low=centre - margin, high=centre + margin)


def _mean(cells: Cells, averaged: Sequence[str]) -> str:
    if not all(column in cells for column in averaged):
        return NOTHING
    by_seed = [{origin_of(r).get("seed"): r.score for r in cells[column]} for column in averaged]
    if any(scores.keys() != by_seed[0].keys() for scores in by_seed):
        return percent(fmean(fmean(scores.values()) for scores in by_seed))
    return _spread([fmean(scores[seed] for scores in by_seed) for seed in by_seed[0]])


def _remarks(cells: Cells, note_of: Callable[[Result], str]) -> str:
    notes = {c: "; ".join(dict.fromkeys(filter(None, map(note_of, rs)))) for c, rs in cells.items()}
    by_note = grouped(notes, notes.__getitem__)
    if len(by_note) == 1:
        return next(iter(by_note))
    return ". ".join(f"{', '.join(columns)}: {note}" for note, columns in by_note.items() if note)


def _line(model: str, method: str, cells: Cells, columns: list[str], averaged: list[str]) -> Line:
    scores = [_spread([r.score for r in cells[c]]) if c in cells else NOTHING for c in columns]
    line = Line(model, method, scores, _mean(cells, averaged), cells=cells)
    counts = sorted({len(results) for results in cells.values()})
    if any(origin_of(r).get("seed") is not None for results in cells.values() for r in results):
        line.seeds = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    own = averaged if line.mean != NOTHING else list(cells)
    gains = [[r.over_standard for r in cells[column] if r.over_standard] for column in own]
    if all(gains):
        gain = mean_gain(gains)
        line.gain = "{} ({})".format(*gain.shown())
        line.gain += "" if own == averaged else f" on {len(own)} of {len(columns)} datasets"
        line.sign = (gain.low > 0) - (gain.high < 0)
    return line


def _averaged(firsts: dict[str, Result]) -> list[str]:
    """A dataset counts once: not again without the images whose labels a bank saw."""
    whole = {(r.dataset, r.split) for r in firsts.values() if not r.left_out}
    return [c for c, r in firsts.items() if not (r.left_out and (r.dataset, r.split) in whole)]


def _published(rows: Sequence[Row], labels: Labels, table: Table, averaged: list[str]) -> None:
    results = [row.result for row in rows if published.authors_recipe(row.result)]
    known = {labels.column(r): own for r in results if (own := published.scores(r.dataset))}
    for n, name in enumerate(published.ROWS if known else ()):
        scores = [percent(known[c][n]) if c in known else NOTHING for c in table.columns]
        line = Line(published.MODEL, f"{name}, in the CuPL paper", scores)
        if all(column in known for column in averaged):
            line.mean = percent(fmean(known[column][n] for column in averaged))
            gain = fmean(known[column][n] - known[column][0] for column in averaged)
            line.gain = percent(gain, "+") if n else ""
        table.lines.append(line)
    if known:
        table.notes.append(
            f"The CuPL paper's rows are quoted from its Table 1 (Pratt et al., 2023): "
            f"{published.MODEL} on the whole test sets."
        )


def _notes(
    rows: Sequence[Row], table: Table, firsts: dict[str, Result], averaged: list[str]
) -> list[str]:
    def each(describe: Callable[[Result], str]) -> str:
        found = grouped(firsts, lambda column: describe(firsts[column]))
        parts = (f"{text} on {', '.join(columns)}" for text, columns in found.items())
        return next(iter(found)) if len(found) == 1 else "; ".join(parts)

    notes = [
        f"Scores in percent: {each(lambda r: METRIC_NAMES[r.metric])}.",
        f"Images: {each(lambda r: f'{r.images:,}')}.",
        "The difference is from the standard templates, paired on the same images.",
    ]
    if len(models := {line.model for line in table.lines}) == 1:
        notes.append(f"Model: {models.pop()}.")
    if len(llms := {row.traits["llm"] for row in rows if "llm" in row.traits}) == 1:
        notes.append(f"LLM: {llms.pop()}.")
    if any(len(results) > 1 for line in table.lines for results in line.cells.values()):
        notes.append("± is the standard deviation over seeds.")
    if apart := [column for column in firsts if column not in averaged]:
        notes.append(f"Not in the mean, since labelled images were left out: {', '.join(apart)}.")
    if len(firsts) > 1 and any(line.mean == NOTHING for line in table.lines):
        notes.append(
            "A method that lacks a dataset has no mean; its difference is on those it has."
        )
    return notes


def table_of(rows: Sequence[Row], labels: Labels, note_of: Callable[[Result], str]) -> Table:
    firsts = {c: rs[0] for c, rs in grouped((row.result for row in rows), labels.column).items()}
    averaged = _averaged(firsts)
    table = Table(list(firsts), [], [])
    for model, own in grouped(rows, lambda row: labels.model(row.result)).items():
        ordered = sorted(own, key=lambda row: (bool(row.result.bank), row.method != "standard"))
        for method, alike in grouped(ordered, lambda row: row.method).items():
            cells = grouped((row.result for row in alike), labels.column)
            table.lines.append(_line(model, method, cells, table.columns, averaged))
            table.lines[-1].note = _remarks(cells, note_of)
    table.notes = _notes(rows, table, firsts, averaged)
    _published(rows, labels, table, averaged)
    return table
