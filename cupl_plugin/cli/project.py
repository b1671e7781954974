"""Commands for DVC projects and the cache."""

import click

from cupl_plugin.cli import options, printing

commands = click.Group()


@commands.command()
@click.argument("folder", default=".", metavar="[DIR]")
@options.flag("--paper", "Write the CuPL paper's 15 datasets as the jobs.")
def init(folder: str, paper: bool) -> None:
    """Make a DVC project, in a new or an existing repository."""
    from cupl_plugin.project.scaffold import init

    printing.lines([*init(folder, paper), "Edit params.yaml, then run `dvc repro`."])


@commands.group()
def stage() -> None:
    """Run a stage of dvc.yaml; `dvc repro` calls these."""


@stage.command()
def inputs() -> None:
    """Check params.yaml, and note the state of each job's local files."""
    from cupl_plugin.project.inputs import record_inputs

    record_inputs()


@stage.command()
@click.argument("job")
def bank(job: str) -> None:
    """Make a job's bank."""
    from cupl_plugin.project.stages import make_bank

    printing.wrote(*make_bank(job))


@stage.command()
@click.argument("job")
def score(job: str) -> None:
    """Score a job's bank."""
    from cupl_plugin.project.stages import score_bank

    printing.results(score_bank(job))


@stage.command()
def report() -> None:
    """Write the report on all jobs, and print their table."""
    from cupl_plugin.project.stages import report_on_jobs

    printing.results(report_on_jobs())


@commands.group()
def cache() -> None:
    """Look at or clear the cache, which CUPL_CACHE_DIR moves."""


@cache.command()
@options.as_json
def info(as_json: bool) -> None:
    """Show where the cache is and what it holds."""
    from cupl_plugin.cache import info

    found = info()
    if as_json:
        return printing.as_json(found)
    sizes = [f"{name:12}{size / 1e6:10,.1f} MB" for name, size in found["bytes"].items()]
    printing.lines([found["folder"], *sizes])


@cache.command()
@options.flag("--replies", "Also delete the LLM replies, which you may have paid for.")
@options.flag("--yes", "Do not ask before deleting replies.")
def clear(replies: bool, yes: bool) -> None:
    """Delete vectors, thumbnails and downloaded shards."""
    from cupl_plugin.cache import clear

    if replies and not yes:
        click.confirm("Delete every stored LLM reply?", abort=True)
    clear(replies)
    printing.line("Cleared." if replies else "Cleared. LLM replies are kept.")
