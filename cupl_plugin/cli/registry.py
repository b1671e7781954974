"""Commands that share banks through a git repository."""

from typing import TYPE_CHECKING

import click

from cupl_plugin import progress
from cupl_plugin.cli import bank_text, options, printing

if TYPE_CHECKING:
    from prompt_bank.registry import Release

commands = options.group()
_HEADINGS = ["bank", "version", "score", "gain", "dataset", "model", "date", "recipe", "notes"]


@commands.command()
@click.argument("bank")
@click.option("--version", required=True, metavar="X.Y.Z")
@click.option("--note", metavar="TEXT", help="What is new in this version; `cupl list` shows it.")
@click.option(
    "--results",
    multiple=True,
    metavar="DIR",
    help="Where the bank's scores are. [default: its pipeline's, or any in the repository]",
)
@click.option("--remote", help="The git remote. [default: the branch's own, or origin]")
@options.flag("--with_images", "Publish even if the commit holds a dataset's images.")
def publish(
    bank: str,
    version: str,
    note: str | None,
    results: tuple[str, ...],
    remote: str | None,
    with_images: bool,
) -> None:
    """Tag a committed bank as STEM@vX.Y.Z, with its current scores, and push it."""
    from prompt_bank.registry import publish

    release = publish(bank, version, remote, note, results, with_images)
    printing.line(f"Published {release.tag} at commit {release.commit[:12]}")
    printing.lines(bank_text.published(release)[1:])
    if not release.scores:
        progress.note("It carries no score: found no result of `cupl eval` for the bank as it is.")


def _rows(release: "Release") -> list[list[object]]:
    """One for each score of the bank as it is; `show` also has its other rows."""
    own = [score for score in release.scores if not score.variant]
    scored = [(bank_text.score_cells(score), bank_text.caveats(score)) for score in own]
    unscored = ["", "", release.dataset or "", " and ".join(release.fitted_to)]
    return [
        [
            release.full_name,
            f"v{release.version}",
            *cells,
            release.date,
            release.recipe,
            "; ".join([*bank_text.standing(release), *caveats, *filter(None, [release.note])]),
        ]
        for cells, caveats in scored or [(unscored, [])]
    ]


@commands.command("list")
@click.argument("repo")
@options.as_json
def list_(repo: str, as_json: bool) -> None:
    """List the banks that a git repository has published, with their scores."""
    from prompt_bank.registry import list_banks

    releases = list_banks(repo)
    if as_json:
        return printing.as_json([release.model_dump() for release in releases])
    if not releases:
        return printing.line("No bank is published there.")
    printing.table(_HEADINGS, [row for r in releases for row in _rows(r)], right=range(2, 4))


@commands.command()
@click.argument("repo")
@click.argument("name", metavar="NAME[@vX.Y.Z]")
@options.output_bank
@options.force
def pull(repo: str, name: str, output: str, force: bool) -> None:
    """Fetch a published bank: by default the newest version that was not withdrawn."""
    from prompt_bank.registry import pull

    release = pull(repo, name, output, force)
    printing.line(f"Wrote {output}: {release.tag}, commit {release.commit[:12]}, {release.digest}")
    if release.withdrawn:
        progress.note(f"Its publisher has withdrawn {release.tag}.")
