"""Commands that score banks and show the results."""

from typing import Any

import click

from cupl_plugin import DEFAULT_MODEL, DEFAULT_PRETRAINED
from cupl_plugin.cli import options, printing
from cupl_plugin.cli.options import POSITIVE, taken

commands = click.Group()


@commands.command("eval", cls=options.ManyValues)
@click.option("--dataset", multiple=True, required=True, help=options.DATASET_HELP)
@options.dataset_root
@click.option("--split", "--test_split", "split", default="test")
@click.option("--language", multiple=True, default=["en"])
@options.templates
@click.option("--wds_cache_dir", metavar="DIR", help="Where remote shards are kept.")
@click.option("--bank", multiple=True, metavar="BANK")
@options.flag("--class_names", "Also score the bare class names.")
@click.option("--model", multiple=True, default=[DEFAULT_MODEL], help=options.MODEL_HELP)
@click.option(
    "--pretrained", multiple=True, default=[DEFAULT_PRETRAINED], help=options.PRETRAINED_HELP
)
@click.option(
    "--pretrained_model",
    multiple=True,
    help="MODEL,PRETRAINED, a collection or a file of them; replaces the two options above.",
)
@options.running
@click.option("--limit", type=POSITIVE, help="Score this many images, drawn across the classes.")
@click.option("--seed", type=options.SEED, default=0, help="For --limit.")
@options.skip_unreadable
@options.flag("--no_images", "Keep no thumbnails for the report.")
@click.option("--output", required=True, metavar="DIR", help="One JSON a prompt set goes here.")
@options.as_json
def eval_(output: str, as_json: bool, **settings: Any) -> None:
    """Score banks beside the standard templates.

    --dataset, --language, --bank and the model options each take several values.
    """
    from dataclasses import replace

    from cupl_plugin.datasets import DatasetSpec, expand_names
    from cupl_plugin.encode.identity import ClipSpec, expand_models
    from cupl_plugin.evaluate import EvalOptions, evaluate

    names, languages = expand_names(settings.pop("dataset")), settings.pop("language")
    spec = taken(settings, DatasetSpec, name="", root=settings.pop("dataset_root"))
    datasets = [replace(spec, name=name, language=code) for name in names for code in languages]
    pairs = expand_models(
        *(settings.pop(key) for key in ("model", "pretrained", "pretrained_model"))
    )
    clip = taken(settings, ClipSpec)
    models = [replace(clip, model=model, pretrained=tag) for model, tag in pairs]
    how = taken(settings, EvalOptions, thumbnails=not settings.pop("no_images"))
    results = evaluate(datasets, settings["bank"], output, models, how)
    if not as_json:
        printing.results(results)
    elif results:  # Under torchrun, only rank 0 has any.
        printing.as_json([result.model_dump() for result in results])


@commands.command()
@click.argument("banks", nargs=-1, required=True, metavar="BANK...")
@click.option("--dataset", required=True, help=options.DATASET_HELP)
@options.dataset_root
@click.option("--split", default="test")
@options.language
@options.flag("--with_standard", "Pool the standard templates in, as in the row STEM+standard.")
@options.templates
@options.model
@click.option("--output", required=True, metavar="DIR")
def export(banks: list[str], dataset: str, dataset_root: str | None, **settings: Any) -> None:
    """Write files for the stock clip_benchmark CLI, and print the command to run.

    Several banks are pooled.
    """
    from cupl_plugin.datasets import DatasetSpec
    from cupl_plugin.encode.identity import ClipSpec
    from cupl_plugin.evaluate import export

    spec = taken(settings, DatasetSpec, name=dataset, root=dataset_root)
    done = export(banks, spec, clip=taken(settings, ClipSpec), **settings)
    printing.lines(done.notes, err=True)
    printing.line(done.command)


@commands.command()
@click.argument("paths", nargs=-1, required=True, metavar="IMAGE_OR_DIR...")
@click.option("--bank", required=True, metavar="BANK")
@click.option("--top", type=POSITIVE, default=1, help="Classes to show for each image.")
@options.flag("--explain", "Show the sentences and levels that put the winner ahead.")
@options.model
@options.running
@options.skip_unreadable
@options.as_json
def classify(paths: list[str], bank: str, as_json: bool, **settings: Any) -> None:
    """Label images with a bank."""
    from cupl_plugin.encode.identity import ClipSpec
    from cupl_plugin.evaluate import classify
    from prompt_bank import load

    for found in classify(paths, load(bank), clip=taken(settings, ClipSpec), **settings):
        if "skipped" in found:
            printing.line(f"skipped {found['skipped']}", err=True)
        else:
            (printing.as_json if as_json else printing.label)(found)


@commands.command()
@click.argument("folders", nargs=-1, required=True, metavar="DIR...", type=click.Path(exists=True))
@click.option("--output", required=True, metavar="FILE.html")
@options.flag("--no_images", "Leave the thumbnails out.")
def report(folders: list[str], output: str, no_images: bool) -> None:
    """Turn results into one HTML file, and their table into .md, .csv and .tex beside it."""
    from cupl_plugin.report import write_report

    printing.results(write_report(folders, output, images=not no_images))
    printing.line(f"Wrote {output}")
