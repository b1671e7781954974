"""Commands for DVC projects and the cache."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from cupl_plugin.cli import options, printing

commands = options.group()


@commands.command()
@click.argument("folder", default=".", metavar="[DIR]")
@options.flag("--paper", "Write the CuPL paper's 15 datasets, with its sentences, as the jobs.")
@click.option("--llm", metavar="SPEC", help="With --paper: have this LLM write the sentences.")
@options.flag("--force", "Move aside the files that are in the way, and an older dvc.yaml.")
def init(folder: str, paper: bool, llm: str | None, force: bool) -> None:
    """Make a DVC project, in a new or an existing repository."""
    from cupl_plugin.project.scaffold import init

    printing.lines([*init(folder, paper, llm, force), "Edit params.yaml, then run `dvc repro`."])


@contextmanager
def _without_flags() -> Iterator[None]:
    """A stage takes no --force, so its messages must not offer it."""
    from prompt_bank import CuplError, outputs

    try:
        yield
    except CuplError as error:
        raise CuplError(str(error).replace(outputs.FORCE_HINT, "")) from None


@commands.group()
def stage() -> None:
    """Run a stage of dvc.yaml; `dvc repro` calls these."""


@stage.command()
@_without_flags()
def inputs() -> None:
    """Check params.yaml and the outputs, and note the state of each job's local files."""
    from cupl_plugin.project.stages import check_inputs

    check_inputs()


@stage.command()
@click.argument("job")
@_without_flags()
def bank(job: str) -> None:
    """Make a job's banks."""
    from cupl_plugin.project.stages import make_banks

    for made, path, written in make_banks(job):
        printing.wrote(made, path) if written else printing.line(f"Kept {path}")


@stage.command()
@click.argument("job")
@_without_flags()
def score(job: str) -> None:
    """Score a job's banks."""
    from cupl_plugin.project.stages import score_banks

    printing.results(score_banks(job))


@stage.command()
@_without_flags()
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
