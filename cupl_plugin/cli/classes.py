"""`cupl classes`: what cupl reads in a dataset or a class file."""

from typing import TYPE_CHECKING

import click

from cupl_plugin.cli import options, printing

if TYPE_CHECKING:
    from cupl_plugin.settings import ClassList, DatasetSpec

commands = options.group()


@commands.command()
@click.argument("source", metavar="DATASET_OR_FILE")
@options.of("DatasetSpec", "data", without=["dataset", "templates", "custom_template_file"])
@options.of("ClassList", "listed", only=["column"])
@options.flag("--skip_unreadable", "Count the images even if some are missing.")
@options.as_json
def classes(
    source: str, data: "DatasetSpec", listed: "ClassList", skip_unreadable: bool, as_json: bool
) -> None:
    """List the class names that cupl reads, and each one's images."""
    from cupl_plugin.datasets.classes import counted_classes

    found = counted_classes(source, listed.column, data, skip_unreadable)
    if as_json:
        return printing.as_json([{"name": entry.name, "images": count} for entry, count in found])
    counts = [count for _, count in found if count is not None]
    width = len(f"{max(counts):,}") if counts else 0
    printing.lines(
        (f"{count:{width},}  " if count is not None else "")
        + entry.name
        + (
            f"  (from {entry.aliases[0]})"
            if entry.aliases and entry.aliases[0] != entry.name
            else ""
        )
        for entry, count in found
    )
    total = f", {sum(counts):,} images" if counts else ""
    printing.line(f"{len(found):,} class{'es' * (len(found) != 1)}{total}", err=True)
