"""Commands on bank files. Only `lint --model` loads torch."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cupl_plugin import progress
from cupl_plugin.cli import bank_text, options, printing

if TYPE_CHECKING:
    from cupl_plugin.settings import ClipSpec, ImportSpec, PullSpec

commands = options.group()
_repo = options.of("PullSpec", "place", only=["repo"])
_REFIT = "To change that, mend its parent and run `cupl refine` again."


@commands.command("import")
@click.argument("file", metavar="FILE_OR_URL")
@options.of("ImportSpec", "spec", without=["import"], required=["format"])
@click.option("--dataset", required=True, help="The dataset that the sentences describe.")
@options.output_bank
@options.force
def import_(file: str, spec: "ImportSpec", dataset: str, output: str, force: bool) -> None:
    """Make a bank from a published prompt file."""
    from prompt_bank import outputs, store
    from prompt_bank.importers import import_bank

    outputs.claim({output: store.objection()}, [file], force)
    name = Path(output).stem
    bank = import_bank(file, spec.format, dataset, name, spec.source, spec.licence, spec.sha256)
    origin = bank.provenance
    ours = store.earlier_output("import", bank.dataset, bank.class_names, origin.source)
    outputs.claim({output: ours}, force=force)  # Only the file tells what this one is about.
    store.save(bank, output, force=True)
    printing.wrote(bank, output)
    if not spec.sha256 and (checksum := origin.settings.get("sha256")):
        progress.note(f"A URL's content can change. To pin this one, pass --sha256 {checksum}")


@commands.command()
@click.argument("bank")
@_repo
@options.as_json
def show(bank: str, place: "PullSpec", as_json: bool) -> None:
    """Summarise a bank, its provenance and its tree."""
    from prompt_bank.registry import banks_named
    from prompt_bank.summary import outline, summarise

    [(release, loaded)] = banks_named(place.repo, [bank])
    summary = summarise(loaded)
    if as_json:
        return printing.as_json(summary | ({"release": release.model_dump()} if release else {}))
    printing.lines(bank_text.fields(summary))
    if loaded.tree:
        printing.lines(["", "tree", *outline(loaded.tree)])
    if release:
        printing.lines(["", *bank_text.published(release)])


@commands.command()
@click.argument("old")
@click.argument("new")
@_repo
@options.as_json
def diff(old: str, new: str, place: "PullSpec", as_json: bool) -> None:
    """Summarise the changes between two banks, then list them."""
    from prompt_bank.diff import diff
    from prompt_bank.registry import banks_named

    releases, banks = zip(*banks_named(place.repo, [old, new]), strict=True)
    changes = diff(*banks)
    if as_json:
        dumped = [release and release.model_dump() for release in releases]
        return printing.as_json(changes | ({"releases": dumped} if place.repo else {}))
    printing.lines(bank_text.change_summary(changes))
    printing.lines(line for r in releases if r for line in bank_text.published(r))
    if details := bank_text.change_details(changes):
        printing.lines(["", *details])


@commands.command()
@click.argument("bank")
@options.of(
    "ClipSpec",
    "clip",
    without=["batch_size", "num_workers"],
    helps={"model": "Also find the sentences that this model puts nearer another class, or none."},
)
@options.flag("--fix", "Write a cleaned child bank.")
@click.option("--output", metavar="BANK", help="For --fix. [default: STEM-clean.json]")
@options.force
@options.as_json
def lint(
    bank: str, clip: "ClipSpec", fix: bool, output: str | None, force: bool, as_json: bool
) -> None:
    """Find empty, repeated, over-long and stray sentences, and classes that share a name.

    Without --fix, the exit status is 1 if anything was found.
    """
    import prompt_bank.lint
    from prompt_bank import outputs, store

    if output and not fix:
        raise click.UsageError("--output goes with --fix")
    loaded = store.load(bank)
    target = Path(output or Path(bank).with_stem(f"{Path(bank).stem}-clean"))
    if fix:
        plain = prompt_bank.lint.fix(loaded, target.stem).digest
        ours = store.earlier_output("lint", loaded.dataset, loaded.class_names, digest=plain)
        outputs.claim({target: ours}, [bank], force)
    strays = []
    if clip.model or clip.pretrained:
        from cupl_plugin.classifier.strays import strays_of

        strays = strays_of(loaded, clip)
    findings = prompt_bank.lint.lint(loaded) + strays
    if as_json:
        printing.as_json(bank_text.findings_as_json(findings))
    else:
        printing.lines(bank_text.findings(findings))
    if fix:
        cleaned = prompt_bank.lint.fix(loaded, target.stem, strays)
        store.save(cleaned, target, force)
        if not as_json:
            printing.wrote(cleaned, target)
        if cleaned.fits:
            progress.note(f"It keeps its fitted vectors, and so its score. {_REFIT}")
    elif findings:
        raise click.exceptions.Exit(1)


@commands.command()
@click.argument("bank")
def seal(bank: str) -> None:
    """Give a bank that you edited by hand its new digest."""
    from prompt_bank import seal
    from prompt_bank.lint import outdated_fits

    sealed = seal(bank)
    printing.wrote(sealed, bank)
    if outdated_fits(sealed):
        progress.note(f"Its fitted vectors score in place of its sentences. {_REFIT}")


@commands.command()
@click.argument("banks", nargs=-1, required=True, metavar="BANK BANK...")
@options.output_bank
@options.force
def merge(banks: tuple[str, ...], output: str, force: bool) -> None:
    """Join banks: a later bank's classes replace an earlier one's."""
    from prompt_bank import outputs, store
    from prompt_bank.merge import merge

    if len(banks) < 2:
        raise click.UsageError("name two banks or more")
    loaded = [store.load(path) for path in banks]
    ours = store.earlier_output("merge", loaded[0].dataset, loaded[0].class_names)
    outputs.claim({output: ours}, banks, force)
    merged = merge(loaded, Path(output).stem)
    store.save(merged, output, force)
    printing.lines(bank_text.merged(merged))
    printing.wrote(merged, output)
