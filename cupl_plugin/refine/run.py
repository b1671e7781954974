"""`cupl refine`: a child bank with its parent's sentences, and vectors fitted to a model."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from cupl_plugin import progress
from cupl_plugin.classifier import fits
from cupl_plugin.datasets import catalogue
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.refine.calibration import joined
from cupl_plugin.refine.examples import Examples, Labels, local_paths
from cupl_plugin.refine.lesson import Lesson
from cupl_plugin.refine.lineage import Names, Templates, child_of, fit_place, start_for
from cupl_plugin.settings import ClipSpec, DatasetSpec
from prompt_bank import Bank, CuplError, files, matching, outputs, store
from prompt_bank.bank import Fit

Tell = Callable[[str], None]


def _add_fit(child: Bank, encoder: Encoder, lesson: Lesson, continued: Fit | None) -> None:
    """In the place of the parent's fit to that model, or after its fits to others."""
    familiar = joined(lesson.familiar, continued.familiar if continued else None)
    sentences = continued.sentences if continued else child.sentences_digest
    found = fit_place(child, encoder)
    place = len(child.fits) if found is None else found
    child.fits[place : place + 1] = [fits.make_fit(encoder, lesson.scale, sentences, familiar)]
    for entry, vector in zip(child.classes, lesson.fitted.vectors, strict=True):
        entry.vectors[place : place + 1] = [fits.pack(vector)]


def fit_bank(
    name: str,
    parent: Bank,
    *,
    images: DatasetSpec | None = None,
    labels: Labels = None,
    class_names: Names | None = None,
    templates: Templates = None,
    language: str | None = None,
    balanced: bool = False,
    models: Sequence[ClipSpec] = (ClipSpec(),),
    skip_unreadable: bool = False,
    tell: Tell = progress.note,
) -> Bank:
    """The parent with a fit to each model. The templates and language default to the parent's."""
    if balanced and not images:
        raise CuplError("--balanced says something about --images: pass those too")
    child = child_of(parent, name, class_names, templates, language)
    examples = Examples(images, labels, matching.classes_of(child))
    chosen = [spec for clip in models for spec in fits.models_for([parent], clip)]
    for clip in dict.fromkeys(chosen):
        encoder = Encoder(clip, catalogue.language_of(child))
        seen = examples.encode(encoder, skip_unreadable)
        start, continued = start_for(child, examples, encoder)
        lesson = Lesson(start, seen, encoder, balanced)
        _add_fit(child, encoder, lesson, continued)
        model = f"{encoder.identity.public()['model']}: " * (len(chosen) > 1)
        for line in lesson.notes(child.class_names):
            tell(model + line)
    examples.record(child.provenance, balanced)
    return child


def _objection(parent: Bank) -> outputs.Objection:
    """Only an earlier child about these classes may go."""
    earlier = store.earlier_output("refine", parent.dataset, parent.class_names)
    other = store.objection(
        lambda bank, _: (bank.name, bank.digest) != (parent.name, parent.digest)
    )
    return lambda path: earlier(path) or (other(path) and "is the parent")


def refine(
    bank: Bank,
    output: files.AnyPath,
    *,
    images: DatasetSpec | None = None,
    labels: Labels = None,
    class_names: Names | None = None,
    templates: Templates = None,
    language: str | None = None,
    balanced: bool = False,
    clip: ClipSpec = ClipSpec(),
    skip_unreadable: bool = False,
    force: bool = False,
    inputs: Iterable[str | None] = (),
    tell: Tell = progress.note,
) -> Bank:
    """Write the refined bank to `output`, which may be none of the `inputs`, such as its parent."""
    named = [templates] if isinstance(templates, str) and Path(templates).is_file() else []
    read = [*inputs, *named, *local_paths(images, labels)]
    outputs.claim({output: _objection(bank)}, read, force)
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
        tell=tell,
    )
    store.save(child, output, force)
    return child
