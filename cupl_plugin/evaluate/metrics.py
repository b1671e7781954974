"""clip_benchmark's metrics, with intervals for them and for paired differences."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin.classifier.confidence import calibration_error
from cupl_plugin.classifier.model import Classifier
from cupl_plugin.encode.encoder import Vectors
from cupl_plugin.evaluate.results import Difference, Interval

Array = NDArray[Any]
MEAN_AVERAGE_PRECISION = "mean_average_precision"
_Z_95 = 1.959964
_RESAMPLES = 400
_CONFUSIONS_KEPT = 5


def class_weights(labels: Array) -> Array:
    """A weight for each image, with mean 1, that makes every class count the same."""
    sizes = np.bincount(labels)
    weights: Array = len(labels) / (sizes[labels] * np.count_nonzero(sizes))
    return weights


def wilson_interval(share: float, count: float) -> Interval:
    pull = _Z_95**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return Interval(low=max(centre - margin, 0), high=min(centre + margin, 1))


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

    def __init__(self, classifier: Classifier, images: Vectors, labels: Array) -> None:
        self.classes, self.labels = classifier.classes, labels
        self.predictions, ahead = np.empty((2, len(images)), np.int32)
        confidences = np.empty(len(images))
        for rows, scores, probabilities in classifier.scored(images):
            self.predictions[rows], confidences[rows] = scores.argmax(1), probabilities.max(1)
            truth = np.take_along_axis(scores, labels[rows, None], 1)
            ahead[rows] = (scores > truth).sum(1)
        right, in_top5 = (self.predictions == labels).astype(float), (ahead < 5).astype(float)
        self.calibration_error: float | None = calibration_error(confidences, right)
        self.values = {
            "acc1": right,
            "acc5": in_top5,
            "mean_per_class_recall": right * class_weights(labels),
            "mean_acc1_acc5": (right + in_top5) / 2,
        }
        self.metrics: dict[str, float | None] = {
            name: self.value(name) for name in ("acc1", "acc5", "mean_per_class_recall")
        }
        if len(self.classes) < 5:
            self.metrics["acc5"] = None

    def value(self, metric: str) -> float:
        return float(self.values[metric].mean())

    def against(self, other: "SingleLabel", metric: str) -> Difference:
        return paired_difference(self.values[metric], other.values[metric])

    def interval(self, metric: str) -> Interval:
        """Wilson's. Images of unequal weight are worth fewer equal ones, by Kish's formula."""
        by_class = metric == "mean_per_class_recall"
        spread = (class_weights(self.labels) ** 2).mean() if by_class else 1
        return wilson_interval(self.value(metric), len(self.labels) / spread)

    def confusions(self) -> list[tuple[str, str, int]]:
        wrong, names = self.predictions != self.labels, self.classes
        codes = self.labels[wrong].astype(np.int64) * len(names) + self.predictions[wrong]
        pairs, counts = np.unique(codes, return_counts=True)
        return [
            (names[pairs[n] // len(names)], names[pairs[n] % len(names)], int(counts[n]))
            for n in np.argsort(-counts, kind="stable")[:_CONFUSIONS_KEPT]
        ]


class MultiLabel:
    calibration_error = None

    def __init__(self, classifier: Classifier, images: Vectors, labels: Array) -> None:
        scores = np.concatenate([chunk for _, chunk, _ in classifier.scored(images)])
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

    @cached_property
    def _resampled(self) -> Array:
        """A bootstrap, as average precision is no mean over images. Every row draws alike."""
        random, count = np.random.default_rng(0), len(self.ranking)
        draws = (random.integers(count, size=count) for _ in range(_RESAMPLES))
        return np.array([self._weighted(np.bincount(draw, minlength=count)) for draw in draws])

    def against(self, other: "MultiLabel", metric: str) -> Difference:
        low, high = np.quantile(self._resampled - other._resampled, [0.025, 0.975])
        return Difference(value=self.value() - other.value(), low=low, high=high)

    def interval(self, metric: str) -> Interval:
        low, high = np.quantile(self._resampled, [0.025, 0.975])
        return Interval(low=low, high=high)

    def confusions(self) -> list[tuple[str, str, int]]:
        return []
