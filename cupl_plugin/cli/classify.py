"""`cupl classify`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cupl_plugin.cli import options, printing

if TYPE_CHECKING:
    from cupl_plugin.settings import ClassList, ClipSpec, DatasetSpec, EvalOptions, RowSpec

commands = options.group()
DATASET_HELP = "Take the classes and templates from this dataset, as `eval` does."
CLASSES_HELP = "A list of classes: all there are, or the ones of the bank to keep."
_CLASSES_COUNTED = 50


def _explanation(why: dict[str, Any]) -> Iterator[str]:
    fitted = ", by fitted vectors; these sentences lean the same way" * why["fitted"]
    yield f"  ahead of {why['runner_up']['class']} by {why['margin']:.4f}{fitted}"
    for case in (why["winner"], why["runner_up"]):
        levels = [
            f"{level['cosine']:.4f}" if level["counted"] else f"({level['cosine']:.4f})"
            for level in case.get("levels", [])
        ]
        yield f"  {case['class']}" + f"  levels: {' '.join(levels)}" * bool(levels)
        for sentence in case["sentences"]:
            mark = f"level {sentence['level']}  " if levels else ""
            mark += f"weight {sentence['weight']:g}  " if sentence["weight"] != 1 else ""
            yield f"    {sentence['cosine']:.4f}  {mark}{sentence['text']}"


def _print_label(found: dict[str, Any]) -> None:
    best = "  ".join(f"{entry['class']} {entry['probability']:.4f}" for entry in found["top"])
    why = _explanation(found["explanation"]) if "explanation" in found else ()
    printing.lines([f"{found['image']}  {best}  {found['status']}", *why])


def _print_counts(counts: Counter[tuple[str, str]]) -> None:
    from cupl_plugin.classifier.model import STATUSES

    totals = Counter[str]()
    for (label, _), count in counts.items():
        totals[label] += count
    ranked = [label for label, _ in totals.most_common()]
    groups = [(label, [label]) for label in ranked[:_CLASSES_COUNTED]]
    if rest := ranked[_CLASSES_COUNTED:]:
        groups.append((f"({len(rest):,} more)", rest))
    rows = []
    for title, labels in [*groups, ("(all)", ranked)]:
        cells = [sum(counts[label, status] for label in labels) for status in STATUSES]
        rows.append([title, *(f"{cell:,}" for cell in (sum(cells), *cells))])
    printing.table(["label", "images", *STATUSES], rows, right=range(1, 5))


@commands.command()
@click.argument("paths", nargs=-1, required=True, metavar="IMAGE_OR_DIR...")
@click.option("--bank", metavar="BANK")
@options.of("ClassList", "listed", helps={"classes": CLASSES_HELP})
@options.of("RowSpec", "row")
@click.option("--output", metavar="CSV", help="Write the labels here, and print their counts.")
@click.option("--top", type=options.POSITIVE, default=1, help="Classes to show for each image.")
@options.flag("--explain", "Show the sentences and levels that put the winner ahead.")
@options.of("DatasetSpec", "data", helps={"dataset": DATASET_HELP})
@options.of("ClipSpec", "clip")
@options.of("EvalOptions", "how", only=["skip_unreadable"])
@options.force
@options.as_json
def classify(
    paths: list[str],
    bank: str | None,
    listed: "ClassList",
    row: "RowSpec",
    output: str | None,
    top: int,
    explain: bool,
    data: "DatasetSpec",
    clip: "ClipSpec",
    how: "EvalOptions",
    force: bool,
    as_json: bool,
) -> None:
    """Label images with a bank, or with a list of names."""
    from cupl_plugin import progress
    from cupl_plugin.classifier import labels_file, run
    from cupl_plugin.classifier.choice import chosen_row
    from cupl_plugin.classifier.model import Classifier
    from cupl_plugin.datasets import local_paths
    from prompt_bank import load
    from prompt_bank.names import summary

    loaded, total = load(bank) if bank else None, run.count_images(paths)
    if output:
        labels_file.claim(output, [*paths, bank, listed.classes, *local_paths(data)], force)
    prompts = chosen_row(loaded, listed.classes, row, data, listed.column)
    if listed.classes:
        progress.note(f"Choosing among {summary([c.name for c in prompts.classes])}")
    printing.lines(run.what_it_saw(loaded), err=True)
    classifier = Classifier.of(prompts, clip, row, data.language)
    labels = run.label_files(classifier, paths, top, explain, how.skip_unreadable)
    counts = Counter[tuple[str, str]]()
    with progress.bar("Labelling", total, wanted=bool(output)) as advance:
        for found in labels_file.written(labels, Path(output)) if output else labels:
            advance(1)
            if "skipped" in found:
                printing.line(f"skipped {found['skipped']}", err=True)
                continue
            counts[found["label"], found["status"]] += 1
            if as_json or explain or not output:
                (printing.as_json if as_json else _print_label)(found)
    if output and not as_json:
        _print_counts(counts)
        printing.line(f"Wrote {output}")
