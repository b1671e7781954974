"""The command that turns results into a page and tables."""

import click

from cupl_plugin.cli import options, printing

commands = options.group()


@commands.command()
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=click.Path(exists=True))
@click.option("--output", required=True, metavar="FILE.html")
@options.flag("--no_images", "Leave the thumbnails out.")
@options.force
@options.flag("--allow_stale", "Also show the rows whose bank has changed since, marked as such.")
def report(
    folders: list[str], output: str, no_images: bool, force: bool, allow_stale: bool
) -> None:
    """Turn results into one HTML file, and their table into .md, .csv and .tex beside it."""
    from cupl_plugin.report import write_report

    printing.results(write_report(folders, output, not no_images, force, allow_stale))
    printing.line(f"Wrote {output}")
