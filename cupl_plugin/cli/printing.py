"""What the commands print. Text from banks and files stays text."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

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
    import json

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
        grid.add_column(
            Text(printable(heading)),
            justify="right" if number in right else "left",
            overflow="fold",
        )
    for row in rows:
        grid.add_row(*(Text("" if cell is None else printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 500).print(grid)


def wrote(bank: "Bank", path: object) -> None:
    size = f"{len(bank.classes):,} classes, {bank.sentence_count:,} sentences"
    line(f"Wrote {path}: {size}, {bank.digest[:19]}")


def _footnotes(group: Sequence["Result"]) -> Iterator[str]:
    first = group[0]
    yield from (f"* {row.bank} {row.images_note}" for row in group if row.images_note)
    if left_out := max(row.left_out for row in group):
        yield f"{left_out:,} images whose labels a bank saw are left out of every row"
    for row in group:
        if row.dropped_classes:
            yield (
                f"{row.bank}: dropped {row.dropped_classes:,} classes that the dataset lacks; "
                "to ship this classifier, give `cupl classify` the rest as --classes"
            )
        if row.cut_sentences:
            cut = f"{row.cut_sentences:,} of {row.sentences:,}"
            yield f"{row.prompts}: {cut} sentences were cut to fit"
    yield from (f"skipped {why}" for why in first.skipped)


def results(all_results: Iterable["Result"], confusions: bool = False) -> None:
    from cupl_plugin.evaluate.results import METRIC_NAMES, comparisons, percent

    for group in comparisons(all_results):
        first = group[0]
        direct = first.baseline != "standard" and {first.baseline} == {r.baseline for r in group}
        line(f"{first.dataset_label} · {first.model_label}")
        headings = ["prompts", *(METRIC_NAMES[name] for name in first.metrics)]
        own_metric = first.metric not in first.metrics
        headings += [METRIC_NAMES[first.metric]] * own_metric
        against = f" from {first.baseline}" * direct
        headings += [f"Δ {METRIC_NAMES[first.metric]}{against}", "95% interval"]
        rows = []
        for row in group:
            lead = row.difference if direct else row.over_standard
            scores = map(percent, [*row.metrics.values(), *[row.score] * own_metric])
            name = row.prompts + "*" * bool(row.images_note)
            rows.append([name, *scores, *(lead.shown() if lead else ("", ""))])
        table(headings, rows, right=range(1, len(headings)))
        lines(dict.fromkeys(_footnotes(group)))
        best = max([row for row in group if row.bank] or group, key=lambda row: row.score)
        if confusions and best.confusions:
            line(f"Commonest confusions of {best.prompts}:")
            lines(f"  {true} taken for {said}: {n:,}" for true, said, n in best.confusions)
        line("")
