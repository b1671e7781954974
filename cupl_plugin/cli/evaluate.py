"""`cupl eval`."""

from typing import TYPE_CHECKING

import click

from cupl_plugin.cli import options, printing

if TYPE_CHECKING:
    from cupl_plugin.settings import ClipSpec, DatasetSpec, EvalOptions, PullSpec

commands = options.group()


@commands.command("eval", cls=options.ManyValues)
@options.of("DatasetSpec", "data", required=["dataset"], many=["dataset", "language"])
@click.option("--bank", multiple=True, metavar="BANK")
@options.of("PullSpec", "published", only=["repo"])
@options.of("ClipSpec", "clip", many=["model", "pretrained"])
@click.option(
    "--pretrained_model",
    multiple=True,
    help="MODEL,PRETRAINED, a collection or a file of them; replaces --model and --pretrained.",
)
@options.of("EvalOptions", "how")
@click.option("--output", required=True, metavar="DIR", help="One JSON a row goes here.")
@options.force
@options.as_json
def eval_(
    data: "DatasetSpec",
    clip: "ClipSpec",
    how: "EvalOptions",
    published: "PullSpec",
    output: str,
    force: bool,
    as_json: bool,
    **several: list[str],
) -> None:
    """Score banks beside the standard templates.

    --dataset, --language, --bank and the model options each take several values.
    """
    from dataclasses import replace

    from cupl_plugin.cli import notes
    from cupl_plugin.datasets import expand_names
    from cupl_plugin.encode.identity import expand_models
    from cupl_plugin.encode.ranks import Ranks
    from cupl_plugin.evaluate.run import evaluate

    notes.show(err=as_json, quiet=how.quiet)
    names, languages = expand_names(several["dataset"], data), several["language"]
    datasets = [replace(data, name=name, language=code) for name in names for code in languages]
    pairs = expand_models(
        several["model"] or [""], several["pretrained"] or [""], several["pretrained_model"]
    )
    models = [replace(clip, model=model or None, pretrained=tag or None) for model, tag in pairs]
    ranks, banks = Ranks.from_environment(), several["bank"]
    results = evaluate(
        datasets, banks, output, models, how, force=force, repo=published.repo, ranks=ranks
    )
    if as_json and not ranks.rank:
        printing.as_json([result.model_dump() for result in results])
    elif not how.quiet:
        printing.results(results, confusions=True)
