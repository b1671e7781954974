"""`cupl refine` and `cupl suggest`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from cupl_plugin.cli import options, printing

if TYPE_CHECKING:
    from cupl_plugin.settings import ClassList, ClipSpec, DatasetSpec, EvalOptions, RefineSpec

commands = options.group()
_NOT_FOR_FITTING = ["dataset", "language", "custom_template_file", "custom_classname_file"]
_HELPS = {
    "labels": "Labelled images: a manifest, or any dataset. May be given several times.",
    "templates": "The standard templates: a dataset's, or a file's. [default: the bank's]",
    "classes": "Keep only these classes.",
}


def _examples(*required: str) -> options.Decorator:
    """The flags that both commands take."""
    flags = [
        click.argument("bank"),
        options.of("RefineSpec", "asked", many=["labels"], required=required, helps=_HELPS),
        options.of(
            "DatasetSpec",
            "data",
            without=_NOT_FOR_FITTING,
            defaults={"split": "train"},
            helps=_HELPS,
        ),
        click.option("--language", help="The language of the templates. [default: the bank's]"),
        options.of("ClassList", "kept", helps=_HELPS),
        options.of("ClipSpec", "clip"),
        options.of("EvalOptions", "reading", only=["skip_unreadable"]),
    ]

    def add(command: Callable[..., Any]) -> Callable[..., Any]:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return add


def _arguments(
    bank: str,
    asked: "RefineSpec",
    labels: tuple[str, ...],
    data: "DatasetSpec",
    kept: "ClassList",
    clip: "ClipSpec",
    reading: "EvalOptions",
    **others: Any,
) -> dict[str, Any]:
    from dataclasses import replace

    from cupl_plugin.datasets import classes_of
    from cupl_plugin.refine import specs_of
    from prompt_bank import CuplError, load

    if "" in (asked.images, *labels):
        raise CuplError("--images and --labels each need a path, and one is empty")
    return others | {
        "bank": load(bank),
        "images": specs_of(asked, data)[0],
        "labels": [specs_of(replace(asked, labels=path), data)[1] for path in labels],
        "class_names": classes_of(kept.classes, kept.column).names if kept.classes else None,
        "templates": data.templates,
        "balanced": asked.balanced,
        "clip": clip,
        "skip_unreadable": reading.skip_unreadable,
        "inputs": [bank, kept.classes, clip.pretrained],
    }


@commands.command()
@_examples()
@options.output_bank
@options.force
def refine(**given: Any) -> None:
    """Fit a bank's class vectors to its text, to images and to labels."""
    from cupl_plugin.refine import refine

    child = refine(**_arguments(**given), tell=printing.line)
    printing.wrote(child, given["output"])
    kinds = {"labelled": child.provenance.labelled, "unlabelled": child.provenance.images}
    if seen := [f"{images.count:,} {kind}" for kind, images in kinds.items() if images]:
        printing.line(f"It saw {' and '.join(seen)} images, and its results will say so.")


@commands.command()
@_examples("images")
@click.option("--count", type=options.POSITIVE, required=True, help="How many images to pick.")
@click.option("--output", required=True, metavar="CSV", help="The file to fill in.")
@options.force
def suggest(**given: Any) -> None:
    """Pick the images that are most worth labelling."""
    from cupl_plugin.refine import suggest

    found = suggest(**_arguments(**given))
    printing.line(
        f"Wrote {given['output']}: {len(found):,} images. "
        "Fill in its `label` column, and give it to `cupl refine` as --labels."
    )
