"""Sentences and classes that waste or distort a score."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prompt_bank.bank import Bank, BankClass, Provenance, Sentence
from prompt_bank.errors import CuplError, quoted
from prompt_bank.names import spaced
from prompt_bank.privacy import public_provenance

CONTEXT_TOKENS = 75  # CLIP's 77, less its start and end tokens.
# CLIP's tokenizer starts a new token at each of these, so their count never overstates.
_PIECE = re.compile(r"'(?:s|t|re|ve|m|ll|d)|[^\W\d_]+|\d|(?:[^\s\w]|_)+")
_WORD = re.compile(r"[^\W_]")


class Finding(NamedTuple):
    kind: str
    class_name: str
    text: str | None = None
    nearer: str | None = None  # The class that the sentence describes better.


def _checked(entry: BankClass) -> Iterator[tuple[Sentence, str | None]]:
    seen = set()
    for sentence in entry.sentences:
        text, fault = sentence.text, None
        key = (text.strip().lower(), sentence.level)  # CLIP sees neither case nor outer spaces.
        if not key[0]:
            fault = "empty"
        elif not _WORD.search(text):
            fault = "punctuation-only"
        elif key in seen:
            fault = "repeated"
        elif len(text) > 2 * CONTEXT_TOKENS and len(_PIECE.findall(text)) > CONTEXT_TOKENS:
            fault = "over-long"
        seen.add(key)
        yield sentence, fault


def outdated_fits(bank: Bank) -> list[Finding]:
    return [
        Finding("edited-after-fitting", bank.name, f"its vectors for {fit.model} ignore the edit")
        for fit in bank.fits
        if fit.sentences != bank.sentences_digest
    ]


def _equal_vectors(bank: Bank) -> Iterator[Finding]:
    """Of two classes with one vector, the later is never predicted."""
    for number, fit in enumerate(bank.fits):
        first: dict[str, BankClass] = {}
        for entry in bank.classes:
            if (other := first.setdefault(entry.vectors[number], entry)) is not entry:
                yield Finding("shared-vector", entry.name, f"as {other.name}, for {fit.model}")


def lint(bank: Bank) -> list[Finding]:
    names = Counter(map(spaced, bank.class_names))
    findings = [*outdated_fits(bank), *_equal_vectors(bank)]
    for entry in bank.classes:
        if names[spaced(entry.name)] > 1:
            findings.append(Finding("shared-name", entry.name))
        if not entry.counted():
            findings.append(Finding("empty-class", entry.name))
        findings += [Finding(fault, entry.name, s.text) for s, fault in _checked(entry) if fault]
    return findings


def fix(bank: Bank, name: str, strays: Iterable[Finding] = ()) -> Bank:
    """A child bank without empty, repeated and stray sentences, and with over-long ones cut.

    Fitted vectors stay as they are, and so does a fitted bank's score.
    """
    unwanted = {(stray.class_name, stray.text) for stray in strays}
    classes = []
    for entry in bank.classes:
        kept, checked = [], list(_checked(entry))
        wanted = [(s, fault) for s, fault in checked if (entry.name, s.text) not in unwanted]
        # A class of nothing but strays keeps them: it needs new sentences, not none.
        any_left = any(s.weight and fault in (None, "over-long") for s, fault in wanted)
        for sentence, fault in wanted if any_left else checked:
            if fault == "over-long":
                end = list(_PIECE.finditer(sentence.text))[CONTEXT_TOKENS - 1].end()
                kept.append(sentence.model_copy(update={"text": sentence.text[:end]}))
            elif not fault:
                kept.append(sentence)
        cut = BankClass(name=entry.name, sentences=kept)  # Cutting can make two sentences equal.
        kept = [sentence for sentence, fault in _checked(cut) if not fault]
        classes.append(entry.model_copy(update={"sentences": kept}))
    if emptied := [entry.name for entry in classes if not entry.counted()]:
        raise CuplError(f"fixing would leave no sentence for {quoted(emptied)}")
    parent = bank.digest
    origin = Provenance.model_validate(public_provenance(dict(bank.provenance)))
    origin.parent, origin.edited, origin.job = parent, False, None
    origin.settings = origin.settings | {"linted": parent}
    child = bank.model_copy(update={"name": name, "classes": classes, "provenance": origin})
    if bank.fits and not outdated_fits(bank):
        child.fits = [f.model_copy(update={"sentences": child.sentences_digest}) for f in bank.fits]
    return child
