"""`cupl export`."""

from typing import TYPE_CHECKING

import click

from cupl_plugin.cli import options, printing
from cupl_plugin.cli.classify import CLASSES_HELP, DATASET_HELP

if TYPE_CHECKING:
    from cupl_plugin.settings import ClassList, ClipSpec, DatasetSpec, RowSpec

commands = options.group()


@commands.command()
@click.argument("banks", nargs=-1, metavar="BANK...")
@click.option(
    "--format",
    type=click.Choice(["stock", "vectors", "onnx"]),
    default="stock",
    help="For clip_benchmark's CLI, for open_clip, or for onnxruntime.",
)
@click.option("--output", required=True, metavar="DIR")
@options.of("ClassList", "listed", helps={"classes": CLASSES_HELP})
@options.of("RowSpec", "row")
@options.of("DatasetSpec", "data", helps={"dataset": DATASET_HELP})
@options.of("ClipSpec", "clip", only=["model", "pretrained", "model_cache_dir", "device"])
@options.force
def export(
    banks: list[str],
    format: str,
    output: str,
    listed: "ClassList",
    row: "RowSpec",
    data: "DatasetSpec",
    clip: "ClipSpec",
    force: bool,
) -> None:
    """Write a classifier that runs without cupl, and print the command that uses it.

    Several banks are pooled. Without one, --classes gives the standard templates' classifier.
    """
    from cupl_plugin.export import export

    done = export(
        banks,
        data,
        output,
        clip=clip,
        format=format,
        classes=listed.classes,
        column=listed.column,
        row=row,
        force=force,
    )
    printing.lines(done.notes, err=True)
    printing.lines([done.command] if done.command else [])
