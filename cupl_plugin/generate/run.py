"""`cupl generate`: classes, a recipe and an LLM make a bank."""

from contextlib import closing
from pathlib import Path
from typing import Any

from cupl_plugin import progress
from cupl_plugin.cache import key_of
from cupl_plugin.datasets import Classes
from cupl_plugin.generate.asker import Asker
from cupl_plugin.generate.backends import backend_for
from cupl_plugin.generate.earlier import earlier_bank
from cupl_plugin.generate.llm import Backend
from cupl_plugin.generate.methods import meta, questions, wordnet
from cupl_plugin.generate.plan import DryRun
from cupl_plugin.recipes import Recipe, builtin_names, load_recipe
from cupl_plugin.settings import ClipSpec, LlmSpec, RecipeSpec
from prompt_bank import Bank, CuplError, Provenance, files, outputs, save, store
from prompt_bank.bank import MAX_SENTENCES, LevelRule
from prompt_bank.errors import quoted
from prompt_bank.privacy import public_model

_SAMPLING = {"instruction", "subject", "samples", "temperature", "max_tokens"}
_FILTERS = {"punctuate_questions", "require_class_name", "plain_characters", "forbid_other_names"}


def _origin(asker: Asker) -> Provenance:
    recipe, backend = asker.recipe, asker.backend
    settings = recipe.model_dump(include=_SAMPLING)
    settings |= recipe.model_dump(include=_FILTERS, exclude_defaults=True)
    if recipe.method == "hierarchy" and (tree := recipe.hierarchy):
        settings |= tree.model_dump(include={"group_size", "threshold", "max_depth", "features"})
    if recipe.method == "meta" and recipe.meta:
        settings["meta"] = key_of(recipe.meta.model_dump()).hex()[:12]
    settings["endpoint"] = asker.spec.endpoint or "auto"
    if asker.spec.llm_bf16:
        settings["precision"] = "bf16"
    return Provenance(
        recipe=recipe.name,
        seed=asker.seed,
        llm=public_model(backend.label),
        llm_revision=backend.revision,
        settings=settings,
    )


def _ask(
    asker: Asker, classes: Classes, description: str | None, clip: ClipSpec, earlier: Path | None
) -> dict[str, Any]:
    """The bank's fields that come from the LLM."""
    recipe, origin = asker.recipe, _origin(asker)
    old = earlier_bank(earlier, origin) if earlier else None
    names = [entry.name for entry in classes.names]
    fields: dict[str, Any] = {"provenance": origin}
    if recipe.method == "hierarchy" and (tree := recipe.hierarchy):
        from cupl_plugin.generate.methods.hierarchy import TreeBuilder

        builder = TreeBuilder(asker, tree, clip, old)
        fields["classes"], fields["tree"] = builder.build(names)
        fields["hierarchy"] = LevelRule(base_weight=tree.base_weight, tolerance=tree.tolerance)
        origin.clip = builder.encoder.identity.public() if tree.max_depth else None
        deeper = [tree.summarise, tree.describe_within, tree.compare]
        origin.questions = [tree.describe, *deeper * bool(tree.max_depth)]
    else:
        if recipe.method == "meta" and recipe.meta:
            if not description:
                raise CuplError("the recipe meta needs --description, a line about the images")
            origin.questions = meta.write_questions(asker, recipe.meta, description, old)
            origin.settings["description"] = description
        else:
            origin.questions = recipe.question_templates()
        if len(names) * len(origin.questions) * recipe.samples > MAX_SENTENCES:
            raise CuplError(f"that would be more than the limit of {MAX_SENTENCES:,} sentences")
        fields["classes"] = questions.describe(asker, names, origin.questions, old)
    ignored = {name for reply in asker.used.values() for name in reply.ignored.split()}
    if old and asker.kept:
        kept = sum(asker.kept.values())
        progress.note(f"Kept {kept:,} answers from {earlier}; delete it to have them asked afresh")
        before = old.origin.settings.get("refused_by_service")
        ignored |= set(map(str, before)) if isinstance(before, list) else set()
    if ignored:
        origin.settings["refused_by_service"] = [*sorted(ignored)]
    if asker.short:
        progress.note(f"--offline: {len(asker.short):,} questions lack answers for unusable ones")
    origin.usage = asker.usage(old.origin.usage if old else None)
    return fields


def make_bank(
    name: str,
    classes: Classes,
    recipe: Recipe,
    spec: RecipeSpec,
    llm: LlmSpec | Backend | None,
    clip: ClipSpec = ClipSpec(),
    earlier: Path | None = None,
) -> Bank:
    """What the bank at `earlier` already holds is not asked again. A dry run raises `DryRun`."""
    recipe = recipe.for_run("" if classes.own else classes.dataset, spec)
    limits = llm if isinstance(llm, LlmSpec) else LlmSpec()
    fields: dict[str, Any]
    if recipe.method == "wordnet":
        if limits.dry_run:
            raise DryRun(0, 0, 0, 0)
        origin = Provenance(recipe=recipe.name, source="WordNet 3.0", licence="WordNet 3.0 licence")
        fields = {"classes": wordnet.define(classes.names, spec.wordnet_dir), "provenance": origin}
        advice = "WordNet does not know them; list their ids, as in `n01440764 tench`"
    elif llm is None or (isinstance(llm, LlmSpec) and not llm.name):
        raise CuplError(f"the recipe {recipe.name} needs --llm, such as hf:MODEL or openai:MODEL")
    else:
        backend = (
            backend_for(llm, recipe.endpoint, clip.device) if isinstance(llm, LlmSpec) else llm
        )
        asker = Asker(backend, limits, recipe, spec.seed)
        with closing(asker.cache):
            fields = _ask(asker, classes, spec.description, clip, earlier)
        if limits.dry_run:
            raise asker.plan()
        advice = "Try another --seed, more --samples or --max_tokens, or another LLM"
    if empty := [entry.name for entry in fields["classes"] if not entry.sentences]:
        raise CuplError(f"no usable sentence for {quoted(empty)}. {advice}")
    fields["provenance"].settings |= classes.record()
    return Bank(name=name, dataset=classes.dataset, **fields)


def generate(
    classes: Classes,
    recipe: str | Recipe,
    llm: LlmSpec | Backend | None,
    output: files.AnyPath,
    *,
    clip: ClipSpec = ClipSpec(),
    force: bool = False,
    **settings: Any,
) -> Bank:
    """Write a bank to `output`. A dry run raises `DryRun` instead.

    `llm` may be a back end of your own. `settings` are those of `RecipeSpec`, or a recipe's keys.
    """
    spec = RecipeSpec(**{key: settings.pop(key) for key in vars(RecipeSpec()) if key in settings})
    chosen = (load_recipe(recipe) if isinstance(recipe, str) else recipe).changed(**settings)
    named, path = llm if isinstance(llm, LlmSpec) else LlmSpec(), Path(output)
    if not named.dry_run:
        names = [entry.name for entry in classes.names]
        inputs = [*classes.inputs, spec.wordnet_dir, named.name.partition("hf:")[2]]
        inputs += [recipe] if isinstance(recipe, str) and recipe not in builtin_names() else []
        ours = store.earlier_output("generate", classes.dataset, names)
        outputs.claim({output: ours}, inputs, force)
    progress.note(f"Describing {classes.summary()}")
    bank = make_bank(path.stem, classes, chosen, spec, llm, clip, path)
    save(bank, output, force)
    return bank
