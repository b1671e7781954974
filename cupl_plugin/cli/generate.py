"""Commands that make a bank with a model."""

from typing import Any

import click

from cupl_plugin.cli import options, printing
from cupl_plugin.cli.options import POSITIVE, taken

commands = click.Group()
PRICE = click.FloatRange(min=0)


@commands.command()
@click.option("--dataset", help=options.DATASET_HELP)
@options.dataset_root
@click.option("--split", default="test", help="The split whose classes to describe.")
@options.language
@click.option("--classes", metavar="FILE", help="A text, CSV or JSON list of classes.")
@options.column
@click.option(
    "--recipe",
    required=True,
    metavar="NAME_OR_FILE",
    help="base, full, gptj, single, meta, wordnet, descriptors, hierarchy, or a YAML file.",
)
@click.option("--llm", metavar="SPEC", help="hf:MODEL or openai:MODEL.")
@options.output_bank
@click.option("--samples", type=POSITIVE, help="Sentences a question. [default: the recipe's]")
@click.option("--temperature", type=float, help="[default: the recipe's]")
@click.option("--max_tokens", type=POSITIVE, help="[default: the recipe's]")
@click.option("--seed", type=options.SEED, default=0)
@click.option("--subject", help='How a question names a class, such as "the bird {}".')
@click.option("--like", metavar="DATASET", help="Ask the questions written for this dataset.")
@click.option("--description", help="For meta: one line about the images.")
@click.option("--wordnet_dir", metavar="DIR", help="For wordnet: the database's folder.")
@click.option("--group_size", type=int, help="For hierarchy: classes a cluster, on average.")
@click.option("--threshold", type=int, help="For hierarchy: the largest group compared directly.")
@click.option("--max_depth", type=int, help="For hierarchy: the deepest level.")
@click.option("--lambda", "base_weight", type=float, help="For hierarchy: level 0's share.")
@click.option("--tau", "tolerance", type=float, help="For hierarchy: the rise a level needs.")
@options.model
@click.option("--base_url", metavar="URL", help="An OpenAI-compatible server.")
@click.option(
    "--endpoint", type=click.Choice(["chat", "completions"]), help="[default: whichever works]"
)
@click.option(
    "--concurrency", type=click.IntRange(1, 1024), help="Requests, or local rows, at once."
)
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=120, help="In seconds.")
@click.option("--max_requests", type=click.IntRange(min=0), help="Stop after this many.")
@options.flag("--offline", "Use the reply cache alone.")
@options.flag("--dry_run", "Print the requests, tokens and cost, and ask nothing.")
@click.option(
    "--price",
    type=(PRICE, PRICE),
    metavar="IN OUT",
    envvar="CUPL_PRICE",
    show_envvar=True,
    help="For --dry_run: the price of a million input and output tokens.",
)
@options.force
def generate(
    dataset: str | None,
    classes: str | None,
    llm: str | None,
    price: tuple[float, float] | None,
    **settings: Any,
) -> None:
    """Have an LLM describe each class."""
    from cupl_plugin.datasets import DatasetSpec
    from cupl_plugin.encode.identity import ClipSpec
    from cupl_plugin.generate import DryRun, LlmSpec, classes_of, generate

    if bool(dataset) == bool(classes):
        raise click.UsageError("pass either --dataset or --classes")
    spec = taken(settings, DatasetSpec, name=dataset, root=settings.pop("dataset_root"))
    wanted = classes_of(classes or spec, settings.pop("column"))
    clip, asked = taken(settings, ClipSpec), taken(settings, LlmSpec, name=llm or "")
    try:
        printing.wrote(generate(wanted, llm=asked, clip=clip, **settings), settings["output"])
    except DryRun as plan:
        cost = f"up to about {plan.cost(*price):,.4f}" if price else "pass --price IN OUT to see it"
        printing.lines(
            [
                f"requests: {plan.requests:,} to make, {plan.cached:,} in the cache",
                f"tokens: about {plan.prompt_tokens:,} in, up to {plan.completion_tokens:,} out",
                f"cost: {cost}",
            ]
        )
        if plan.requests:
            printing.line("Not counted: top-ups, and the later rounds of meta and hierarchy.")


@commands.command()
@click.argument("bank")
@click.option("--images", metavar="PATH", help="Unlabelled images: any folder, or a dataset.")
@options.dataset_root
@click.option("--split", default="train", help="The split, where --images has several.")
@click.option("--classes", metavar="FILE", help="Keep only these classes.")
@options.column
@options.flag("--balanced", "State that every class has about as many images.")
@options.templates
@options.model
@options.running
@options.skip_unreadable
@options.output_bank
@options.force
def refine(
    bank: str, images: str | None, classes: str | None, column: str | None, **settings: Any
) -> None:
    """Weight a bank's sentences, without labels."""
    from cupl_plugin.datasets import DatasetSpec
    from cupl_plugin.encode.identity import ClipSpec
    from cupl_plugin.refine import refine
    from prompt_bank import load
    from prompt_bank.classfile import read_classes

    root, split = settings.pop("dataset_root"), settings.pop("split")
    child = refine(
        load(bank),
        images=DatasetSpec(images, root, split) if images else None,
        class_names=[entry.name for entry in read_classes(classes, column)] if classes else None,
        clip=taken(settings, ClipSpec),
        **settings,
    )
    printing.wrote(child, settings["output"])
    if seen := child.provenance.images:
        printing.line(f"It saw {seen.count:,} unlabelled images, and its results will say so.")
