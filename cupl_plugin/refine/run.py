"""`cupl refine`: a child bank of weighted sentences and templates."""

import base64
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cupl_plugin.datasets import DatasetSpec, Images, catalogue, unlabelled_images
from cupl_plugin.datasets.dataset import filled
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.encode.identity import ClipSpec
from prompt_bank import Bank, BankClass, CuplError, Sentence, files, save
from prompt_bank.bank import FINGERPRINT_BYTES, Provenance, UnlabelledImages
from prompt_bank.matching import match
from prompt_bank.store import check_replaceable

MAX_IMAGES = 50_000  # Finding neighbours takes quadratic time, and more images add little.
TEMPLATE_QUESTION = "standard template"


def _merged(entry: BankClass) -> BankClass:
    """Each text once, at level 0, with the weight of all its copies."""
    merged: dict[str, Sentence] = {}
    for sentence in entry.counted():
        blank = sentence.model_copy(update={"level": 0, "weight": 0.0})
        merged.setdefault(sentence.text, blank).weight += sentence.weight
    return BankClass(name=entry.name, sentences=list(merged.values()))


def _record(images: Images, balanced: bool, earlier: UnlabelledImages | None) -> UnlabelledImages:
    """The images that shaped the bank, its parent's included."""
    marks = {key[:FINGERPRINT_BYTES] for key in images.keys} | (
        earlier.marks() if earlier else set()
    )
    return UnlabelledImages(
        count=max(len(marks), len(images)),
        digest=images.digest,
        balanced=balanced,
        fingerprints=base64.b64encode(b"".join(sorted(marks))).decode(),
    )


def _templates(bank: Bank, chosen: str | Sequence[str] | None) -> list[str]:
    if isinstance(chosen, str):
        return catalogue.chosen_templates(chosen, "en")
    return list(chosen or catalogue.standard_templates(bank.dataset, "en"))


def refine(
    bank: Bank,
    output: files.AnyPath,
    *,
    images: DatasetSpec | None = None,
    class_names: Sequence[str] | None = None,
    templates: str | Sequence[str] | None = None,
    balanced: bool = False,
    clip: ClipSpec = ClipSpec(),
    skip_unreadable: bool = False,
    force: bool = False,
) -> Bank:
    """Write the refined bank to `output`. The templates default to those of the bank's dataset."""
    if balanced and not images:
        raise CuplError("--balanced says something about --images: pass those too")
    check_replaceable(output, force)
    classes = [_merged(entry) for entry in match(bank, class_names or bank.class_names)]
    standard_templates = _templates(bank, templates)
    standard = [filled(standard_templates, entry.name) for entry in classes]
    unlabelled = unlabelled_images(images) if images else None

    from cupl_plugin.refine import weighting

    encoder, seen = Encoder(clip), bank.provenance.images
    texts = [sentence.text for entry in classes for sentence in entry.sentences]
    table = encoder.sentences([*texts, *(text for own in standard for text in own)])
    candidates = weighting.Candidates(classes, standard, table)
    if unlabelled is None:
        shares = weighting.from_text(candidates)
    else:
        # They are ordered by hash, so the first ones are a fair sample.
        some = unlabelled.subset(np.arange(min(len(unlabelled), MAX_IMAGES)))
        used, vectors = encoder.images(some, skip_unreadable)
        shares, seen = (
            weighting.from_images(candidates, vectors, balanced),
            _record(used, balanced, seen),
        )

    for entry, own, copies in zip(
        classes, standard, weighting.whole_copies(candidates, shares), strict=True
    ):
        entry.sentences += [Sentence(text=text, question=TEMPLATE_QUESTION) for text in own]
        for sentence, weight in zip(entry.sentences, copies, strict=True):
            sentence.weight = float(weight)
    origin = Provenance(
        **bank.provenance.model_dump(include={"llm", "llm_revision", "source", "licence"}),
        recipe="refine",
        settings={"mode": "balanced" if balanced else "images" if images else "text"},
        clip=encoder.identity.public(),
        images=seen,
        parent=bank.digest,
    )
    child = Bank(name=Path(output).stem, dataset=bank.dataset, provenance=origin, classes=classes)
    save(child, output, force)
    return child
