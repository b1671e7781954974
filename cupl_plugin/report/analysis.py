"""From the details that `eval` kept to what the page shows for one comparison.

The page gets each row's answers, and counts gains, confusions and disagreements for the two rows
that the reader chooses.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cupl_plugin.evaluate.details import Details, read_details
from cupl_plugin.evaluate.metrics import class_weights, paired_difference
from cupl_plugin.evaluate.results import METRIC_NAMES, Result
from cupl_plugin.evaluate.results_folder import details_path
from cupl_plugin.report import geometry
from prompt_bank import Bank, CuplError, load
from prompt_bank.matching import positions
from prompt_bank.names import ClassName

View = dict[str, Any]
_SENTENCES_A_BANK, _SENTENCE_AXES = 200_000, 20
_RECALL = "mean_per_class_recall"


def details_of(path: Path, result: Result) -> Details | None:
    """Nothing for a multi-label row, which has no single answer, or for one copied without them."""
    if "acc1" not in result.metrics or not details_path(path).exists():
        return None
    details = read_details(details_path(path))
    fitting = details.labels.shape == details.predictions.shape == (result.images,)
    if not fitting or not np.isclose(
        (details.labels == details.predictions).mean(), result.metrics["acc1"] or 0
    ):
        raise CuplError(f"{details_path(path)} belongs to another run: run `cupl eval` again")
    return details


def _tree(bank: Bank) -> list[dict[str, Any]]:
    """Its groups, each class with its number among the scored ones, if it was scored."""
    names = list(dict.fromkeys(name for group in bank.tree for name in group.classes))
    found = positions(list(map(ClassName, bank.class_names)), list(map(ClassName, names)))
    numbers = {names[place]: c for c, places in enumerate(found) for place in places}
    return [
        group.model_dump() | {"numbers": [numbers.get(name) for name in group.classes]}
        for group in bank.tree
    ]


def _bank_view(bank: Bank) -> dict[str, Any]:
    most = max(1, _SENTENCES_A_BANK // len(bank.classes))
    return {
        "tree": _tree(bank) if bank.tree else [],
        "fitted": bool(bank.fits),
        "totals": [len(entry.sentences) for entry in bank.classes],
        "sentences": [
            [[s.text, s.weight, s.level] for s in entry.sentences[:most]] for entry in bank.classes
        ],
        "asked": bank.hierarchy
        and [{s.level: s.question for s in entry.sentences} for entry in bank.classes],
    }


def _place_sentences(pairs: Sequence[tuple[View, Details]]) -> None:
    """On axes that all rows share, so that the page can map any two of them together."""
    mapped = [(shown, details) for shown, details in pairs if details.notes.mapped]
    if not mapped:
        return
    vectors = np.concatenate([details.vectors("sentence_vectors") for _, details in mapped])
    points = iter(np.rint(99 * geometry.principal(vectors, _SENTENCE_AXES)).astype(int).tolist())
    for shown, details in mapped:
        questions: dict[str | None, int] = {}
        shown["mapped"] = [
            [label, text, questions.setdefault(question, len(questions)), next(points)]
            for label, text, question in details.notes.mapped
        ]


def _compare(pairs: Sequence[tuple[View, Details]], metric: str) -> str:
    """Gives each row its difference from every earlier one, and returns that metric's name."""
    labels = pairs[0][1].labels
    weights = class_weights(labels) if metric == _RECALL else 1.0
    values = [(details.predictions == labels) * weights for _, details in pairs]
    for n, (shown, _) in enumerate(pairs):
        shown["against"] = {
            other["prompts"]: paired_difference(values[n], theirs).model_dump()
            for (other, _), theirs in zip(pairs[:n], values, strict=False)
        }
    return METRIC_NAMES[metric if metric == _RECALL else "acc1"]


def _row(result: Result) -> View:
    shown = {
        "prompts",
        "sentences",
        "score",
        "difference",
        "over_standard",
        "baseline",
        "bank_digest",
        "command",
    }
    facts = result.model_dump(include={"bank_digest"}, exclude_none=True)
    facts |= result.provenance or {}
    facts |= result.model_dump(include={"weights", "precision", "cut_sentences", "versions"})
    return result.model_dump(include=shown) | {"kind": result.kind, "facts": facts}


def describe(group: Sequence[tuple[Path, Result]], details: Sequence[Details | None]) -> View:
    first = group[0][1]
    view: View = {
        "metric": METRIC_NAMES[first.metric],
        "multiLabel": "acc1" not in first.metrics,
        "skipped": first.skipped,
        "sets": [_row(result) for _, result in group],
        "banks": {},
        "pictures": {},
    }
    pairs = [(shown, own) for shown, own in zip(view["sets"], details, strict=True) if own]
    if not pairs:
        return view
    labels, means = pairs[0][1].labels, pairs[0][1].vectors("image_means")
    pictured = np.unique(labels)
    alike, points = geometry.LookAlikes(means, pictured), np.zeros((len(means), 2))
    points[pictured] = geometry.flattened(means[pictured])
    view |= {"classes": pairs[0][1].notes.classes, "labels": labels.tolist()}
    view |= {"map": points.round(3).tolist(), "placed": len(alike.sample)}
    view["pairedMetric"] = _compare(pairs, first.metric)
    for shown, own in pairs:
        shown["wrong"] = np.where(own.predictions == labels, -1, own.predictions).tolist()
        shown["offsets"] = alike.errors_by_place(labels, own.predictions)
        shown["curves"], shown["curveImages"] = own.notes.curves, own.notes.curve_images
    _place_sentences(pairs)
    for (path, result), kept in zip(group, details, strict=True):
        if result.kind == "bank" and kept and kept.notes.bank_file:
            bank = load(details_path(path).with_name(Path(kept.notes.bank_file).name))
            view["banks"][result.bank_digest] = _bank_view(bank)
    return view
