"""clip_benchmark's metrics, and paired differences with their intervals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin.classifier.rules import Scorer, in_chunks
from cupl_plugin.encode.encoder import Vectors
from cupl_plugin.evaluate.results import Difference

Array = NDArray[Any]
MEAN_AVERAGE_PRECISION = "mean_average_precision"
_Z_95 = 1.959964
_RESAMPLES = 400


def paired_difference(ours: Array, theirs: Array) -> Difference:
    """Agresti and Min's interval: Wald's, with half an image added to each 2x2 cell."""
    gains = ours - theirs
    count = len(gains) + 2
    centre = gains.sum() / count
    margin = _Z_95 * np.sqrt(((gains**2).sum() + 1) / count - centre**2) / np.sqrt(count)
    return Difference(
        value=gains.mean(), low=max(centre - margin, -1), high=min(centre + margin, 1)
    )


class SingleLabel:
    """How one prompt set did. Every metric is the mean of a value per image."""

    def __init__(self, score: Scorer, images: Vectors, labels: Array) -> None:
        self.predictions = np.empty(len(images), np.int32)
        ahead = np.empty(len(images), np.int32)
        for rows, scores in in_chunks(score, images):
            self.predictions[rows] = scores.argmax(1)
            truth = np.take_along_axis(scores, labels[rows, None], 1)
            ahead[rows] = (scores > truth).sum(1)
        right, in_top5 = (self.predictions == labels).astype(float), (ahead < 5).astype(float)
        sizes = np.bincount(labels)
        self.values = {
            "acc1": right,
            "acc5": in_top5,
            "mean_per_class_recall": right
            * len(labels)
            / (sizes[labels] * np.count_nonzero(sizes)),
            "mean_acc1_acc5": (right + in_top5) / 2,
        }
        self.metrics: dict[str, float | None] = {
            name: self.value(name) for name in ("acc1", "acc5", "mean_per_class_recall")
        }
        if len(score.vectors) < 5:
            self.metrics["acc5"] = None

    def value(self, metric: str) -> float:
        return float(self.values[metric].mean())

    def against(self, other: "SingleLabel", metric: str) -> Difference:
        return paired_difference(self.values[metric], other.values[metric])


class MultiLabel:
    def __init__(self, score: Scorer, images: Vectors, labels: Array) -> None:
        scores = np.concatenate([chunk for _, chunk in in_chunks(score, images)])
        self.ranking = np.argsort(-scores, axis=0, kind="stable")
        self.positive = np.take_along_axis(labels != 0, self.ranking, 0)
        self.metrics: dict[str, float | None] = {MEAN_AVERAGE_PRECISION: self.value()}

    def _weighted(self, weights: Array) -> float:
        ranked = weights[self.ranking]
        hits = ranked * self.positive
        precision = hits.cumsum(0) / np.maximum(ranked.cumsum(0), 1)
        return float(((precision * hits).sum(0) / np.maximum(hits.sum(0), 1)).mean())

    def value(self, metric: str = MEAN_AVERAGE_PRECISION) -> float:
        return self._weighted(np.ones(len(self.ranking)))

    def against(self, other: "MultiLabel", metric: str) -> Difference:
        """A paired bootstrap, because average precision is no mean over images."""
        random, count = np.random.default_rng(0), len(self.ranking)
        draws = (
            np.bincount(random.integers(count, size=count), minlength=count)
            for _ in range(_RESAMPLES)
        )
        low, high = np.quantile(
            [self._weighted(w) - other._weighted(w) for w in draws], [0.025, 0.975]
        )
        return Difference(value=self.value() - other.value(), low=low, high=high)
