"""Sentences that a model puts nearer another class than their own, or near none."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from cupl_plugin.classifier.rules import MeanScorer, in_chunks, unit
from cupl_plugin.datasets import catalogue
from cupl_plugin.encode.encoder import Encoder, Vectors
from cupl_plugin.settings import ClipSpec
from prompt_bank import Bank, BankClass
from prompt_bank.lint import Finding
from prompt_bank.names import spaced

_NAMING = "a photo of a {}."
_BLANK = "thing"
# Every sentence shares these directions, which would swamp the differences between them.
_EMPTY = [_NAMING.format(_BLANK), "A thing is a thing.", "A thing has a thing."]
_MARGIN = 0.1  # The lead in cosine that another class needs.
_LEAST_NEARNESS = 0.55  # As a share of the bank's median.
_ONLY_NAMES = 0.9  # The cosine to the class's name above which a sentence says little else.


def _nameless(text: str, name: str) -> str:
    words = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+", name) or [name]))
    return re.sub(rf"(?<!\w){words}(?:e?s)?(?!\w)", _BLANK, text, flags=re.I)


def _wordings(entry: BankClass) -> dict[str, str]:
    """Each sentence, and what it says without the class's name."""
    texts = (s.text for s in entry.counted() if re.search(r"[^\W_]", s.text))
    return {text: _nameless(text, entry.name) for text in texts}


def _rivals(vectors: Vectors, centres: MeanScorer, own: list[int]) -> Iterator[tuple[int, float]]:
    """For each vector, the nearest class but for its `own`, and the cosine to it."""
    for _, cosines in in_chunks(centres, vectors):
        cosines[:, own] = -1
        yield from zip(cosines.argmax(1).tolist(), cosines.max(1).tolist(), strict=True)


def strays_of(bank: Bank, clip: ClipSpec) -> list[Finding]:
    """Each sentence is judged against its class's name and other sentences.

    A name holds even "A ketch is a buttery stew" close to its class, so nearness counts the
    sentence without the name twice, and the whole sentence once.
    """
    encoder = Encoder(clip, catalogue.language_of(bank))
    names, wordings = bank.class_names, [_wordings(entry) for entry in bank.classes]
    namings = [_NAMING.format(name) for name in names]
    texts = [text for own in wordings for pair in own.items() for text in pair]
    table = encoder.sentences([*_EMPTY, *namings, *texts])
    shared = np.linalg.qr(table[_EMPTY].T)[0]

    def particular(vectors: Vectors) -> Vectors:
        return unit(vectors - vectors @ shared @ shared.T)

    sums = np.stack([table[[n, *own]].sum(0) for n, own in zip(namings, wordings, strict=True)])
    centres = MeanScorer(particular(sums))
    uses = Counter(form for own in wordings for form in {f for t, f in own.items() if f != t})
    namesakes: dict[str, list[int]] = {}
    for number, name in enumerate(names):
        namesakes.setdefault(spaced(name), []).append(number)

    judged, cosines = [], []
    for number, (name, own) in enumerate(zip(names, wordings, strict=True)):
        whole, rest = particular(table[own]), particular(sums[number] - table[own])
        near = np.stack([(whole * rest).sum(1), (particular(table[own.values()]) * rest).sum(1)], 1)
        only_names = whole @ particular(table[[namings[number]]])[0] > _ONLY_NAMES
        rivals = _rivals(whole, centres, namesakes[spaced(name)])
        for text, pair, bare, (rival, cosine) in zip(own, near, only_names, rivals, strict=True):
            is_template = uses[own[text]] == len(names) > 1
            if not (is_template or bare):
                judged.append((name, text, names[rival]))
                cosines.append([*pair, cosine])
    if not judged:
        return []

    to_own, nameless_to_own, to_rival = np.array(cosines).T
    usual, usual_nameless = (max(float(np.median(c)), 0.1) for c in (to_own, nameless_to_own))
    far = (to_own / usual + 2 * nameless_to_own / usual_nameless) / 3 < _LEAST_NEARNESS
    misplaced = (to_rival > to_own + _MARGIN) & (to_rival > _LEAST_NEARNESS * usual)
    return [
        Finding("nearer-another-class", name, text, rival)
        if misplaced[row]
        else Finding("near-no-class", name, text)
        for row, (name, text, rival) in enumerate(judged)
        if misplaced[row] or far[row]
    ]
