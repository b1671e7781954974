"""`cupl refine`: a child bank with its parent's sentences, and vectors fitted to a model."""

from collections.abc import Sequence
from pathlib import Path

from cupl_plugin import datasets, progress
from cupl_plugin.classifier import confidence, fits
from cupl_plugin.datasets import catalogue
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.refine.examples import Examples, record
from cupl_plugin.refine.text import Start, from_text
from cupl_plugin.settings import ClipSpec, DatasetSpec
from prompt_bank import Bank, CuplError, files, matching, outputs, store
from prompt_bank.bank import Provenance
from prompt_bank.names import ClassName

Names = Sequence[str | ClassName]
_INHERITED = {"llm", "llm_revision", "source", "licence", "seed"}


def narrowed(parent: Bank, name: str, class_names: Names | None) -> Bank:
    """A flat copy with the chosen classes, and the settings that say how they are worded."""
    flat, origin = parent.flattened(), parent.provenance
    classes = matching.match(flat, class_names) if class_names else flat.classes
    settings = {k: origin.settings[k] for k in ("templates", "language") if k in origin.settings}
    known = matching.classes_of(parent)
    wanted = [ClassName(n) if isinstance(n, str) else n for n in class_names or known]
    pairs = zip(wanted, matching.positions(wanted, known), strict=True)
    ids = {known[places[0]].wordnet_id or own.wordnet_id: own.name for own, places in pairs}
    if named := {wordnet_id: own for wordnet_id, own in ids.items() if wordnet_id}:
        settings["wordnet_ids"] = dict(named)
    provenance = Provenance(
        **origin.model_dump(include=_INHERITED),
        recipe="refine",
        settings=settings,
        images=origin.images,
        labelled=origin.labelled,
        parent=parent.digest,
    )
    return Bank(
        name=name,
        dataset=parent.dataset,
        provenance=provenance,
        fits=list(parent.fits),
        classes=[entry.model_copy(update={"vectors": list(entry.vectors)}) for entry in classes],
    )


def fit_bank(
    name: str,
    parent: Bank,
    *,
    images: DatasetSpec | None = None,
    labels: DatasetSpec | None = None,
    class_names: Names | None = None,
    templates: str | Sequence[str] | None = None,
    language: str | None = None,
    balanced: bool = False,
    models: Sequence[ClipSpec] = (ClipSpec(),),
    skip_unreadable: bool = False,
) -> Bank:
    """The parent with a fit to each model. Templates and language default to the parent's."""
    from cupl_plugin.refine import method

    if balanced and not images:
        raise CuplError("--balanced says something about --images: pass those too")
    child = narrowed(parent, name, class_names)
    origin, language = child.provenance, language or catalogue.language_of(parent)
    if isinstance(templates, str):
        templates = catalogue.chosen_templates(templates, language)
    templates = templates or catalogue.templates_for(parent)
    examples = Examples.read(images, labels, matching.classes_of(child))
    for clip in models:
        encoder = Encoder(fits.model_for([parent], clip), language)
        seen = examples.encode(encoder, skip_unreadable)
        start = from_text(child.classes, templates, encoder)
        fitted = method.Fitted(
            start.improved, confidence.plain_scale(start.parent, encoder.logit_scale)
        )
        if len(seen.vectors):
            fitted = method.fit(start, fitted.scale, seen.vectors, seen.labels, balanced)
        if (number := fits.fit_number(child, encoder.identity)) is not None:
            for held in (child.fits, *(entry.vectors for entry in child.classes)):
                del held[number]
        child.fits.append(fits.make_fit(encoder, fitted.scale, child.sentences_digest, None))
        for entry, vector in zip(child.classes, fitted.vectors, strict=True):
            entry.vectors.append(fits.pack(vector))
    origin.labelled = record(examples.labelled, origin.labelled, False)
    origin.images = record(examples.unlabelled, origin.images, balanced, origin.labelled)
    return child


def refine(
    bank: Bank,
    output: files.AnyPath,
    *,
    images: DatasetSpec | None = None,
    labels: DatasetSpec | None = None,
    class_names: Names | None = None,
    templates: str | Sequence[str] | None = None,
    language: str | None = None,
    balanced: bool = False,
    clip: ClipSpec = ClipSpec(),
    skip_unreadable: bool = False,
    force: bool = False,
) -> Bank:
    """Write the refined bank to `output`."""
    child = fit_bank(
        Path(output).stem,
        bank,
        images=images,
        labels=labels,
        class_names=class_names,
        templates=templates,
        language=language,
        balanced=balanced,
        models=[clip],
        skip_unreadable=skip_unreadable,
    )
    store.save(child, output, force)
    return child
