"""`cupl refine` and `cupl suggest`."""

from typing import TYPE_CHECKING

import click

from cupl_plugin.cli import options, printing

if TYPE_CHECKING:
    from cupl_plugin.settings import ClassList, ClipSpec, DatasetSpec, EvalOptions, RefineSpec

commands = options.group()


@commands.command()
@click.argument("bank")
@options.of("RefineSpec", "asked")
@options.of("DatasetSpec", "data", without=["dataset"], defaults={"split": "train"})
@options.of("ClassList", "kept")
@options.of("ClipSpec", "clip")
@options.of("EvalOptions", "reading", only=["skip_unreadable"])
@options.output_bank
@options.force
def refine(
    bank: str,
    asked: "RefineSpec",
    data: "DatasetSpec",
    kept: "ClassList",
    clip: "ClipSpec",
    reading: "EvalOptions",
    output: str,
    force: bool,
) -> None:
    """Fit a bank's class vectors to its text, to images and to labels."""
    from cupl_plugin.datasets import classes_of
    from cupl_plugin.refine import refine, specs_of
    from prompt_bank import load

    images, labels = specs_of(asked, data)
    child = refine(
        load(bank),
        output,
        images=images,
        labels=labels,
        class_names=classes_of(kept.classes, kept.column).names if kept.classes else None,
        templates=data.templates,
        balanced=asked.balanced,
        clip=clip,
        skip_unreadable=reading.skip_unreadable,
        force=force,
    )
    printing.wrote(child, output)
