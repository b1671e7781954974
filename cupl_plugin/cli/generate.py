"""`cupl generate`."""

from typing import TYPE_CHECKING

import click

from cupl_plugin.cli import options, printing

if TYPE_CHECKING:
    from cupl_plugin.settings import ClassList, ClipSpec, DatasetSpec, LlmSpec, RecipeSpec

commands = options.group()


@commands.command()
@options.of("DatasetSpec", "dataset", helps={"split": "The split whose classes to describe."})
@options.of("ClassList", "listed")
@options.of("RecipeSpec", "recipe", required=["recipe"])
@options.of("LlmSpec", "llm", envvars={"price": "CUPL_PRICE"})
@options.of(
    "ClipSpec",
    "clip",
    only=["model", "pretrained", "device"],
    helps={"model": "For hierarchy: the open_clip model that clusters the classes."},
)
@options.output_bank
@options.force
def generate(
    dataset: "DatasetSpec",
    listed: "ClassList",
    recipe: "RecipeSpec",
    llm: "LlmSpec",
    clip: "ClipSpec",
    output: str,
    force: bool,
) -> None:
    """Have an LLM describe each class."""
    from cupl_plugin.generate import DryRun, classes_of, generate

    if bool(dataset.name) == bool(listed.classes):
        raise click.UsageError("pass either --dataset or --classes")
    classes = classes_of(listed.classes or dataset, listed.column, dataset)
    try:
        bank = generate(classes, llm=llm, output=output, clip=clip, force=force, **vars(recipe))
    except DryRun as plan:
        return printing.lines(plan.lines(llm.price))
    printing.wrote(bank, output)
