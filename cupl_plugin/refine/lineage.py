"""What a child bank takes from its parent."""

from collections.abc import Sequence

from cupl_plugin import progress
from cupl_plugin.classifier import fits
from cupl_plugin.classifier.rules import unit
from cupl_plugin.datasets import catalogue
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.refine.examples import Examples
from cupl_plugin.refine.text import Start, from_text
from prompt_bank import Bank, matching
from prompt_bank.bank import Fit, Provenance
from prompt_bank.names import ClassName

Names = Sequence[str | ClassName]
Templates = str | Sequence[str] | None
_INHERITED = {"llm", "llm_revision", "source", "licence", "seed", "images", "labelled"}


def _wordnet_ids(parent: Bank, class_names: Names | None) -> dict[str, str]:
    known = matching.classes_of(parent)
    wanted = [ClassName(n) if isinstance(n, str) else n for n in class_names or known]
    pairs = zip(wanted, matching.positions(wanted, known), strict=True)
    ids = ((known[places[0]].wordnet_id or own.wordnet_id, own.name) for own, places in pairs)
    return {wordnet_id: name for wordnet_id, name in ids if wordnet_id}


def child_of(
    parent: Bank, name: str, class_names: Names | None, templates: Templates, language: str | None
) -> Bank:
    """A flat copy with the chosen classes, and the settings that say how they are worded."""
    matched = matching.match(parent.flattened(), class_names or matching.classes_of(parent))
    origin = Provenance(
        **parent.provenance.model_dump(include=_INHERITED), recipe="refine", parent=parent.digest
    )
    classes = [entry.model_copy(update={"vectors": [*entry.vectors]}) for entry in matched]
    kept = [fit.model_copy() for fit in parent.fits]
    child = Bank(name=name, dataset=parent.dataset, provenance=origin, fits=kept, classes=classes)
    for fit in child.fits:
        if fit.sentences == parent.sentences_digest:
            fit.sentences = child.sentences_digest

    theirs = parent.provenance.settings
    origin.settings = {key: theirs[key] for key in ("templates", "language") if key in theirs}
    if language and language != catalogue.language_of(parent):
        origin.settings["language"] = language
    language = catalogue.language_of(child)
    if templates:
        if isinstance(templates, str):
            templates = catalogue.chosen_templates(templates, language)
        origin.settings["templates"] = catalogue.recorded(templates, catalogue.GENERAL, language)
    if ids := _wordnet_ids(parent, class_names):
        origin.settings["wordnet_ids"] = {**ids}
    return child


def fit_place(bank: Bank, encoder: Encoder) -> int | None:
    """Which of its fits is for this model, if any is."""
    has_one = bank.fits and fits.suits(bank, encoder.identity)
    return fits.fit_number(bank, encoder.identity) if has_one else None


def start_for(child: Bank, examples: Examples, encoder: Encoder) -> tuple[Start, Fit | None]:
    """The sentences; or the parent's own fit, where that knows more than the examples do."""
    place = fit_place(child, encoder)
    if place is None or examples.cover(child.provenance):
        return from_text(child.classes, catalogue.templates_for(child), encoder), None
    progress.note("Starting from the parent's fitted vectors, as it saw images not given here.")
    if child.provenance.labelled and examples.labelled:
        progress.note("Labels that the parent saw too flatter the cross-validated accuracy.")
    vectors = unit(fits.unpack(entry.vectors[place] for entry in child.classes))
    return Start(vectors, vectors, encoder.logit_scale, child.fits[place].scale), child.fits[place]
