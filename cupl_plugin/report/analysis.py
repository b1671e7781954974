"""From the details that `eval` kept to what the page shows for one comparison."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin.evaluate.details import read_details
from cupl_plugin.evaluate.results import METRIC_NAMES, Result, details_path
from prompt_bank import load
from prompt_bank.summary import outline

Array = NDArray[Any]
_PAIRS_SHOWN, _CONFUSIONS_SHOWN, _OFFSETS = 25, 5, 10
_TSNE_POINTS = range(30, 3001)


def project(vectors: Array) -> list[list[float]]:
    """Two dimensions: t-SNE, or PCA where there are too few or too many points for it."""
    from sklearn.manifold import TSNE

    vectors = vectors.astype(np.float32) - vectors.astype(np.float32).mean(0)
    axes = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1]
    points = vectors @ axes[:, :50]
    if len(points) in _TSNE_POINTS and points.any():
        perplexity = min(30, len(points) / 4)
        points = TSNE(perplexity=perplexity, max_iter=400, random_state=0).fit_transform(points)
    flat = points[:, :2].astype(float)
    return list((flat / (np.abs(flat).max() or 1)).round(3).tolist())


def _pair_counts(first: Array, second: Array) -> tuple[Array, Array]:
    """The distinct pairs and their counts, commonest first."""
    pairs, counts = np.unique(np.column_stack([first, second]), axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return pairs[order], counts[order]


def _confusions(labels: Array, predictions: Array, classes: int) -> list[list[list[int]]]:
    wrong = predictions != labels
    found: list[list[list[int]]] = [[] for _ in range(classes)]
    pairs, counts = _pair_counts(labels[wrong], predictions[wrong])
    for (label, taken_for), count in zip(pairs.tolist(), counts.tolist(), strict=True):
        if len(found[label]) < _CONFUSIONS_SHOWN:
            found[label].append([taken_for, count])
    return found


def _disagreement(labels: Array, ours: Array, theirs: Array) -> dict[str, Any]:
    differ = ours != theirs
    labels, ours, theirs = labels[differ], ours[differ], theirs[differ]
    pairs = []
    for our, their in _pair_counts(ours, theirs)[0][:_PAIRS_SHOWN].tolist():
        truth = labels[(ours == our) & (theirs == their)]
        pairs.append(
            [our, their, len(truth), int((truth == our).sum()), int((truth == their).sum())]
        )
    right = [int((answers == labels).sum()) for answers in (ours, theirs)]
    return {"total": len(labels), "ours": right[0], "theirs": right[1], "pairs": pairs}


def _closeness_ranks(image_means: Array) -> Array:
    """For each class, every class's place by the likeness of their mean images; itself is 0."""
    likeness = image_means.astype(np.float32) @ image_means.astype(np.float32).T
    np.fill_diagonal(likeness, np.inf)
    return np.argsort(np.argsort(-likeness, axis=1), axis=1)


def _bank_view(path: Path) -> dict[str, Any]:
    bank = load(path)
    return {
        "tree": outline(bank.tree),
        "levels": bank.hierarchy is not None,
        "sentences": [[[s.text, s.weight, s.level] for s in c.sentences] for c in bank.classes],
    }


def describe(group: list[tuple[Path, Result]]) -> dict[str, Any]:
    first = group[0][1]
    view: dict[str, Any] = {
        "dataset": first.dataset_label,
        "model": first.model_label,
        "metric": METRIC_NAMES[first.metric],
        "skipped": first.skipped,
        "sets": [
            result.model_dump(include={"prompts", "score", "difference", "provenance", "command"})
            | result.model_dump(include={"bank_digest", "versions", "precision", "cut_sentences"})
            | {"note": result.images_note}
            for _, result in group
        ],
        "banks": {},
    }
    if "acc1" not in first.metrics:  # Multi-label results have no single answer to compare.
        return view
    answers: list[Array] = []
    ranks = np.empty(0)
    for shown, (path, _) in zip(view["sets"], group, strict=True):
        notes, arrays = read_details(details_path(path))
        labels, predictions, count = arrays["labels"], arrays["predictions"], len(notes.classes)
        if not answers:
            ranks = _closeness_ranks(arrays["image_means"])
            view["classes"], view["map"] = notes.classes, project(arrays["image_means"])
            view["sizes"] = np.bincount(labels, minlength=count).tolist()
        answers.append(predictions)
        offsets = np.bincount(ranks[labels, predictions].clip(max=_OFFSETS), minlength=_OFFSETS + 1)
        shown |= notes.model_dump(include={"curves", "examples", "bank_file", "mapped"}) | {
            "right": np.bincount(labels[predictions == labels], minlength=count).tolist(),
            "confusions": _confusions(labels, predictions, count),
            "offsets": offsets[1:count].tolist(),
            "points": project(arrays["sentence_vectors"]) if notes.mapped else [],
        }
        if notes.bank_file and notes.bank_file not in view["banks"]:
            bank_path = details_path(path).with_name(Path(notes.bank_file).name)
            view["banks"][notes.bank_file] = _bank_view(bank_path)
    view["disagreements"] = [
        [_disagreement(labels, ours, theirs) for theirs in answers[:n]]
        for n, ours in enumerate(answers)
    ]
    return view
