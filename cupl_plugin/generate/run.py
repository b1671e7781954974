"""`cupl generate`: classes, a recipe and an LLM make a bank."""

from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from cupl_plugin import stock
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.datasets.catalogue import family
from cupl_plugin.encode.identity import ClipSpec
from cupl_plugin.generate.asker import Asker, DryRun
from cupl_plugin.generate.llm import LlmSpec
from cupl_plugin.generate.methods import questions as flat
from cupl_plugin.generate.methods import wordnet as definitions
from cupl_plugin.generate.methods.hierarchy import TreeBuilder
from cupl_plugin.recipes import Recipe, load_recipe
from prompt_bank import Bank, CuplError, Provenance, files, save
from prompt_bank.bank import LevelRule
from prompt_bank.classfile import ClassName, read_classes
from prompt_bank.errors import quoted
from prompt_bank.store import check_replaceable

_SAMPLING = {"instruction", "subject", "samples", "temperature", "max_tokens"}
_FILTERS = {"punctuate_questions", "require_class_name", "plain_characters"}


class Classes(NamedTuple):
    dataset: str
    names: list[ClassName]
    own: bool = False  # The user's own, whatever their file or folder is called.


def classes_of(source: DatasetSpec | files.AnyPath, column: str | None = None) -> Classes:
    """The classes of a dataset, or those listed in a file."""
    if not isinstance(source, DatasetSpec):
        return Classes(Path(source).stem, read_classes(source, column), own=True)
    short = source.name.rpartition("/")[2]
    by_name = source.root is None and source.name.startswith(("wds/", "vtab/"))
    # A bank meets a dataset by name, so another copy's class list serves as well as its own.
    if by_name and (packaged := stock.packaged_classes(short, source.language)):
        return Classes(source.name, [ClassName(name) for name in packaged])
    dataset = open_dataset(source)
    ids = dataset.wordnet_ids or [None] * len(dataset.classes)
    return Classes(dataset.name, list(map(ClassName, dataset.classes, ids)), dataset.own)


def _with_imagenet_ids(classes: list[ClassName]) -> list[ClassName]:
    names = [entry.name for entry in classes]
    if names == stock.packaged_classes("imagenet1k"):
        return list(map(ClassName, names, stock.imagenet_ids()))
    return classes


def _ask(asker: Asker, names: list[str], description: str | None, clip: ClipSpec) -> dict[str, Any]:
    """The bank's fields that come from the LLM."""
    recipe = asker.recipe
    settings = recipe.model_dump(include=_SAMPLING)
    settings |= recipe.model_dump(include=_FILTERS, exclude_defaults=True)
    origin = Provenance(recipe=recipe.name, seed=asker.seed)
    fields: dict[str, Any] = {"provenance": origin}
    if recipe.method == "hierarchy" and (tree := recipe.hierarchy):
        builder = TreeBuilder(asker, tree, clip)
        fields["classes"], fields["tree"] = builder.build(names)
        fields["hierarchy"] = LevelRule(base_weight=tree.base_weight, tolerance=tree.tolerance)
        origin.clip = builder.encoder.identity.public() if tree.max_depth else None
        origin.questions = [tree.describe]
        origin.questions += [tree.summarise, tree.describe_within, tree.compare] * bool(
            tree.max_depth
        )
        settings |= tree.model_dump(include={"group_size", "threshold", "max_depth", "features"})
    else:
        if recipe.method == "meta" and recipe.meta:
            if not description:
                raise CuplError("the recipe meta needs --description, a line about the images")
            origin.questions = flat.write_questions(asker, recipe.meta, description)
            settings["description"] = description
        else:
            origin.questions = recipe.question_templates()
        fields["classes"] = flat.describe(asker, names, origin.questions)
    if ignored := {name for reply in asker.replies.values() for name in reply.ignored.split()}:
        settings["refused_by_service"] = sorted(ignored)
    origin.llm, origin.llm_revision = asker.backend.label, asker.backend.revision
    origin.settings, origin.usage = settings, asker.usage()
    return fields


def generate(
    classes: Classes,
    recipe: str | Recipe,
    llm: LlmSpec | None,
    output: files.AnyPath,
    *,
    like: str | None = None,
    description: str | None = None,
    seed: int = 0,
    clip: ClipSpec = ClipSpec(),
    wordnet_dir: str | None = None,
    force: bool = False,
    **settings: Any,
) -> Bank:
    """Write a bank to `output`. A dry run raises `DryRun` instead.

    `like` names the dataset whose questions to ask, and `settings` override the recipe's.
    """
    chosen = load_recipe(recipe) if isinstance(recipe, str) else recipe
    if like and not family(like) and like not in chosen.dataset_questions:
        raise CuplError(f"--like {like!r} is not a dataset with questions of its own")
    chosen = chosen.fitted(like or ("" if classes.own else classes.dataset), **settings)
    dry_run = bool(llm and llm.dry_run)
    check_replaceable(output, force or dry_run)
    fields: dict[str, Any]
    if chosen.method == "wordnet":
        if dry_run:
            raise DryRun(0, 0, 0, 0)
        origin = Provenance(recipe=chosen.name, source="WordNet 3.0", licence="WordNet 3.0 licence")
        entries = definitions.define(_with_imagenet_ids(classes.names), wordnet_dir)
        fields = {"classes": entries, "provenance": origin}
        advice = (
            "WordNet does not know them; give their ids in a class file, as in `n01440764 tench`"
        )
    elif llm is None or not llm.name:
        raise CuplError(f"the recipe {chosen.name} needs --llm, such as hf:MODEL or openai:MODEL")
    else:
        asker = Asker(llm, chosen, seed)
        with closing(asker.cache):
            fields = _ask(asker, [entry.name for entry in classes.names], description, clip)
        if dry_run:
            raise DryRun(0, len(asker.replies), 0, 0)
        advice = "Every reply is kept; try another --seed, more --samples or another LLM"
    if empty := [entry.name for entry in fields["classes"] if not entry.sentences]:
        raise CuplError(f"no usable sentence for {quoted(empty)}. {advice}")
    bank = Bank(name=Path(output).stem, dataset=classes.dataset, **fields)
    save(bank, output, force)
    return bank
