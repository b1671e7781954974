"""What the commands print. Text from banks and files stays text."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from cupl_plugin.evaluate.results import Result
    from prompt_bank import Bank


def lines(texts: Iterable[object], err: bool = False) -> None:
    from prompt_bank.errors import printable

    click.echo("".join(f"{printable(text)}\n" for text in texts), nl=False, err=err)


def line(text: object, err: bool = False) -> None:
    lines([text], err)


def as_json(value: object) -> None:
    click.echo(json.dumps(value))


def table(
    headings: Sequence[str], rows: Sequence[Sequence[object]], right: range = range(0)
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from prompt_bank.errors import printable

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if number in right else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text("" if cell is None else printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 500).print(grid)


def wrote(bank: "Bank", path: object) -> None:
    size = f"{len(bank.classes):,} classes, {bank.sentence_count:,} sentences"
    line(f"Wrote {path}: {size}, {bank.digest[:19]}")


def results(all_results: Iterable["Result"]) -> None:
    from cupl_plugin.evaluate.results import METRIC_NAMES, comparisons, percent

    for group in comparisons(all_results):
        first = group[0]
        line(f"{first.dataset_label} · {first.model_label}")
        headings = ["prompts", *(METRIC_NAMES[name] for name in first.metrics)]
        own_metric = first.metric not in first.metrics
        headings += [METRIC_NAMES[first.metric]] * own_metric
        headings += [f"Δ {METRIC_NAMES[first.metric]}", "95% interval"]
        rows = [
            [
                result.prompts + "*" * bool(result.images_note),
                *map(percent, [*result.metrics.values(), *[result.score] * own_metric]),
                *(result.difference.shown() if result.difference else ("", "")),
            ]
            for result in group
        ]
        table(headings, rows, right=range(1, len(headings)))
        lines(dict.fromkeys(f"* {r.bank} {r.images_note}" for r in group if r.images_note))
        lines(
            f"{r.prompts}: {r.cut_sentences:,} of {r.sentences:,} sentences were cut to fit"
            for r in group
            if r.cut_sentences
        )
        lines(f"skipped {why}" for why in first.skipped)
        line("")


def label(found: dict[str, Any]) -> None:
    best = "  ".join(f"{entry['class']} {entry['score']:.4f}" for entry in found["top"])
    shown = [f"{found['image']}  {best}"]
    if why := found.get("explanation"):
        shown.append(f"  ahead of {why['runner_up']['class']} by {why['margin']:.4f}")
        for case in (why["winner"], why["runner_up"]):
            levels = [
                f"{level['cosine']:.4f}" if level["counted"] else f"({level['cosine']:.4f})"
                for level in case.get("levels", [])
            ]
            shown.append(f"  {case['class']}" + f"  levels: {' '.join(levels)}" * bool(levels))
            for sentence in case["sentences"]:
                mark = f"level {sentence['level']}  " if levels else ""
                mark += f"weight {sentence['weight']:g}  " if sentence["weight"] != 1 else ""
                shown.append(f"    {sentence['cosine']:.4f}  {mark}{sentence['text']}")
    lines(shown)
