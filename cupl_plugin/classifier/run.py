"""Labels for single images, with the sentences that decided them."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cupl_plugin.classifier.prompt_sets import PromptSet
from cupl_plugin.classifier.rules import counted_levels, in_chunks, mean_vector, scorer
from cupl_plugin.datasets.sources import folder as folders
from cupl_plugin.encode.encoder import Encoder, SentenceVectors, Vectors
from cupl_plugin.encode.identity import ClipSpec
from prompt_bank import Bank, BankClass, CuplError, files
from prompt_bank.bank import LevelRule
from prompt_bank.errors import quoted
from prompt_bank.matching import match

_SENTENCES_SHOWN = 3


def _case_for(
    entry: BankClass,
    rival: BankClass,
    rule: LevelRule | None,
    table: SentenceVectors,
    image: Vectors,
) -> dict[str, Any]:
    """The sentences that do most to lift `entry` over `rival`, and its levels."""
    case: dict[str, Any] = {"class": entry.name}
    sentences = entry.counted()
    if rule:
        levels = entry.levels()
        means = [float(mean_vector(level, table) @ image) for level in levels]
        counted = counted_levels(means, rule)
        sentences = [sentence for level in levels[:counted] for sentence in level]
        case["levels"] = [
            {"level": level[0].level, "cosine": mean, "counted": n < counted}
            for n, (level, mean) in enumerate(zip(levels, means, strict=True))
        ]
    bar = float(mean_vector(rival.counted(), table) @ image)
    cosines = table[(sentence.text for sentence in sentences)] @ image
    lifts = [
        (c - bar) * s.weight if c > bar else c - bar
        for s, c in zip(sentences, cosines, strict=True)
    ]
    best: dict[str, dict[str, Any]] = {}
    for n in np.argsort(lifts)[::-1]:
        shown = sentences[n].model_dump(exclude={"question"}) | {"cosine": float(cosines[n])}
        if len(best) < _SENTENCES_SHOWN:
            best.setdefault(sentences[n].text, shown)
    return case | {"sentences": list(best.values())}


def classify(
    paths: Sequence[files.AnyPath],
    bank: Bank,
    top: int = 1,
    explain: bool = False,
    clip: ClipSpec = ClipSpec(),
    skip_unreadable: bool = False,
) -> Iterator[dict[str, Any]]:
    """For each image, or each one under a folder: its best classes, scored on the cosine scale.

    With `skip_unreadable`, each file that could not be read yields `{"skipped": why}`.
    """
    if absent := [str(path) for path in paths if not os.path.exists(path)]:
        raise CuplError(f"there is no file or folder {quoted(absent)}")
    classes = match(bank, bank.class_names)
    images = folders.images_in([str(path) for path in paths])
    encoder = Encoder(clip)
    images, vectors = encoder.images(images, skip_unreadable)
    table = encoder.sentences(PromptSet(bank.name, classes).texts())
    yield from ({"skipped": why} for why in images.unreadable)
    for rows, scores in in_chunks(scorer(classes, bank.hierarchy, table), vectors):
        for name, image, own in zip(images.names[rows], vectors[rows], scores, strict=True):
            order = np.argsort(-own, kind="stable")
            best = [{"class": classes[c].name, "score": float(own[c])} for c in order[:top]]
            label: dict[str, Any] = {"image": name, "top": best}
            if explain and len(classes) > 1:
                first, second = classes[order[0]], classes[order[1]]
                label["explanation"] = {
                    "margin": float(own[order[0]] - own[order[1]]),
                    "winner": _case_for(first, second, bank.hierarchy, table, image),
                    "runner_up": _case_for(second, first, bank.hierarchy, table, image),
                }
            yield label
