"""Commands on bank files. None of them loads torch."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from cupl_plugin.cli import options, printing

commands = click.Group()
FORMATS = ["cupl", "clip_benchmark", "descriptors", "tree", "articles"]
_FINDINGS_SHOWN = 20


@commands.command("import")
@click.argument("file")
@click.option("--format", required=True, type=click.Choice(FORMATS))
@click.option("--dataset", required=True, help="The dataset that the sentences describe.")
@click.option("--source", help="Where the file comes from. [default: its name]")
@click.option("--licence", "--license", "licence", help="The file's licence.")
@options.output_bank
@options.force
def import_(file: str, output: str, force: bool, **settings: Any) -> None:
    """Make a bank from a published prompt file."""
    from prompt_bank import save
    from prompt_bank.importers import import_bank

    bank = import_bank(file, name=Path(output).stem, **settings)
    save(bank, output, force)
    printing.wrote(bank, output)


@commands.command()
@click.argument("bank")
@options.as_json
def show(bank: str, as_json: bool) -> None:
    """Summarise a bank, its provenance and its tree."""
    from prompt_bank import load
    from prompt_bank.diff import flattened
    from prompt_bank.summary import outline, summarise

    loaded = load(bank)
    summary = summarise(loaded)
    if as_json:
        return printing.as_json(summary)
    del summary["tree"]
    origin = summary.pop("provenance")
    fields = flattened(summary | origin)
    width = max(map(len, fields))
    for key, value in fields.items():
        values = value if isinstance(value, list) else [value]
        printing.lines(f"{'' if n else key:{width}}  {item}" for n, item in enumerate(values))
    if loaded.tree:
        printing.lines(["", "tree", *outline(loaded.tree)])


@commands.command()
@click.argument("old")
@click.argument("new")
@options.as_json
def diff(old: str, new: str, as_json: bool) -> None:
    """Show changes in classes, sentences and settings."""
    from prompt_bank import load
    from prompt_bank.diff import diff

    changes = diff(load(old), load(new))
    if as_json:
        return printing.as_json(changes)
    shown = [f"{key}: {was!r} -> {now!r}" for key, (was, now) in changes["settings"].items()]
    shown += [f"+ class {name}" for name in changes["classes_added"]]
    shown += [f"- class {name}" for name in changes["classes_removed"]]
    shown += ["the classes are in another order"] * changes["classes_reordered"]
    for entry in changes["sentences"]:
        own = [f"  - {text}" for text in entry["removed"]] + [f"  + {t}" for t in entry["added"]]
        for change in entry["changed"]:
            moved = [k for k in ("level", "weight") if change[k][0] != change[k][1]]
            how = ", ".join(f"{key} {change[key][0]:g} -> {change[key][1]:g}" for key in moved)
            own.append(f"  ~ {change['text']} ({how})")
        shown += [entry["class"], *(own or ["  the same sentences in another order"])]
    printing.lines(shown + ["Same digest: the two score alike."] * changes["same_digest"])


@commands.command()
@click.argument("bank")
@options.flag("--fix", "Write a cleaned child bank.")
@click.option("--output", metavar="BANK", help="For --fix. [default: STEM-clean.json]")
@options.force
@options.as_json
def lint(bank: str, fix: bool, output: str | None, force: bool, as_json: bool) -> None:
    """Find empty, repeated and over-long sentences, and classes that share a name.

    Without --fix, the exit status is 1 if anything was found.
    """
    import prompt_bank.lint

    if output and not fix:
        raise click.UsageError("--output goes with --fix")
    loaded = prompt_bank.load(bank)
    findings = prompt_bank.lint.lint(loaded)
    counts = Counter(finding.kind for finding in findings)
    target = Path(output or Path(bank).with_stem(f"{Path(bank).stem}-clean"))
    if fix:
        cleaned = prompt_bank.lint.fix(loaded, target.stem)
        prompt_bank.save(cleaned, target, force)
    if as_json:
        listed = [dict(zip(("kind", "class", "text"), found, strict=True)) for found in findings]
        printing.as_json({"counts": counts, "findings": listed})
    else:
        for kind, count in counts.items():
            some = [finding for finding in findings if finding.kind == kind][:_FINDINGS_SHOWN]
            printing.line(f"{kind}: {count:,}" + " (--json lists all)" * (count > len(some)))
            printing.lines(f"  {name}" + f": {t!r}" * (t is not None) for _, name, t in some)
        printing.lines([] if findings else ["Nothing found."])
        if fix:
            printing.wrote(cleaned, target)
    if findings and not fix:
        raise click.exceptions.Exit(1)


@commands.command()
@click.argument("bank")
def seal(bank: str) -> None:
    """Give a bank that you edited by hand its new digest."""
    from prompt_bank import seal

    printing.wrote(seal(bank), bank)


@commands.command()
@click.argument("bank")
@click.option("--version", required=True, metavar="X.Y.Z")
@click.option("--remote", help="The git remote. [default: the branch's own, or origin]")
def publish(bank: str, version: str, remote: str | None) -> None:
    """Tag a committed bank as STEM@vX.Y.Z and push it."""
    from prompt_bank.registry import publish

    release = publish(bank, version, remote)
    printing.line(f"Published {release.tag} at commit {release.commit[:12]}")


@commands.command("list")
@click.argument("repo")
@options.as_json
def list_(repo: str, as_json: bool) -> None:
    """List the banks that a git repository has published."""
    from prompt_bank.registry import list_banks

    releases = list_banks(repo)
    if as_json:
        return printing.as_json([release.model_dump() for release in releases])
    if not releases:
        return printing.line("No bank is published there.")
    headings = ["bank", "version", "dataset", "recipe", "LLM", "classes", "sentences", "bytes"]
    rows = [
        [r.full_name, f"v{r.version}", r.dataset, r.recipe, r.llm, r.classes, r.sentences, r.size]
        for r in releases
    ]
    printing.table(headings, rows, right=range(5, 8))


@commands.command()
@click.argument("repo")
@click.argument("name", metavar="NAME[@vX.Y.Z]")
@options.output_bank
@options.force
def pull(repo: str, name: str, output: str, force: bool) -> None:
    """Fetch a published bank, by default the newest version."""
    from prompt_bank.registry import pull

    release = pull(repo, name, output, force)
    printing.line(f"Wrote {output}: {release.tag}, commit {release.commit[:12]}, {release.digest}")
