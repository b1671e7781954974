"""From the text's vectors, images and labels to class vectors."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cupl_plugin.classifier.rules import unit
from cupl_plugin.encode.encoder import Vectors
from cupl_plugin.refine.examples import UNLABELLED, Numbers
from cupl_plugin.refine.guess import equalising_boost, guess, skew, to_shares, whitened
from cupl_plugin.refine.linear import Linear, as_unit_vectors, regression
from cupl_plugin.refine.text import Start

_MARGIN, _LESS_LOGITS, _LESS_SHARES, _RIDGE = 8, 0.45, 2.5, 0.4
_BALANCE = 0.8  # Short of 1 even for equal classes, as that fits them better.
_LABEL_WEIGHT = 4
_FULL_STEP_AT_ERROR = 0.4
# Each is a line through these points: (the x values, the y values).
_STEP_BY_SKEW = ((0.025, 0.035, 0.045, 0.12, 0.2), (1, 0.55, 0.2, 0.06, 0))
_STEP_BY_TEXT_SKEW = ((0.4, 0.8), (1, 0))
_STEP_BY_IMAGES_A_CLASS = ((2, 8, 12), (0, 0.6, 1))
_TEXT_BY_SKEW = ((0.1, 0.3), (0.5, 0))
_TEXT_BY_STEP = ((0, 0.3), (0, 1))


class Fitted(NamedTuple):
    vectors: Vectors
    step: float  # How far it follows the guesses for the unlabelled images, from 0 to 1.
    skew: float = 0


def _correction(images: Vectors, logits: Vectors, shares: Vectors, weights: Vectors) -> Linear:
    """What to add to the text's logits: more for the right class, and less of the text's say."""
    targets = to_shares(logits.copy())
    targets *= -_LESS_SHARES
    targets += _MARGIN * shares
    targets -= _LESS_LOGITS * logits
    return regression(images, targets, weights, _RIDGE)


def _from_labels(images: Vectors, logits: Vectors, labels: Numbers) -> tuple[Linear, float]:
    """A correction among the classes that have labels, and how much of it to apply."""
    counts, rows = np.bincount(labels, minlength=logits.shape[1]), np.arange(len(labels))
    weights, covered = (1 / counts[labels]).astype(np.float32), counts > 0
    shares = np.zeros_like(logits)
    shares[rows, labels] = 1
    slopes, biases = _correction(images, logits, shares, weights)
    among = Linear(
        (slopes - slopes[covered].mean(0)) * covered[:, None],
        (biases - biases[covered].mean()) * covered,
    )
    # Where the text is mostly right, a few labels add more noise than they remove.
    error = 1 - np.average(to_shares(logits.copy())[rows, labels], weights=weights)
    return among, float(covered.mean() * min(1, error / _FULL_STEP_AT_ERROR) ** 2)


@dataclass
class Fitter:
    """Holds what does not depend on the labels, as cross-validation fits several times."""

    start: Start
    images: Vectors
    has_pool: bool  # Whether any image came without a label.
    balanced: bool
    distinct: int | None = None  # How many images differ clearly, if not all do.

    @cached_property
    def _logits(self) -> Vectors:
        return self.images @ (self.start.sharpness * self.start.improved.T)

    @cached_property
    def _points(self) -> Vectors:
        return whitened(self.images)

    @property
    def images_a_class(self) -> float:
        return (self.distinct or len(self.images)) / len(self.start.parent)

    def _from_guesses(self, labels: Numbers) -> Linear:
        shares = guess(self._points, self._logits, labels, _BALANCE)
        weights = np.where(labels == UNLABELLED, 1, _LABEL_WEIGHT).astype(np.float32)
        found = _correction(self.images, self._logits, shares, weights)
        boost = equalising_boost(to_shares(np.add(found(self.images), self._logits, out=shares)))
        return Linear(found.slopes, found.biases + _BALANCE * np.log(boost))

    def _trust(self, labels: Numbers) -> tuple[float, float, float]:
        """The step toward the guesses, the share of the improved text, and the skew.

        Evening out the sizes gains most, and ruins a skewed dataset. The text's own bias looks
        like skew, but fades in a guess that follows the clusters and leaves the sizes free.
        """
        uneven = skew(guess(self._points, self._logits, labels, 0))
        step = np.interp(self.images_a_class, *_STEP_BY_IMAGES_A_CLASS)
        # That guess may share one large cluster out among the classes, where the text does not.
        lopsided = max(uneven, skew(to_shares(self._logits.copy())))
        if not self.balanced:
            step *= np.interp(uneven, *_STEP_BY_SKEW) * np.interp(lopsided, *_STEP_BY_TEXT_SKEW)
        # Even the text's changes trade one class for another, which matters if few are common.
        text = max(np.interp(lopsided, *_TEXT_BY_SKEW), np.interp(step, *_TEXT_BY_STEP))
        return float(step), float(text), uneven

    def fit(self, labels: Numbers) -> Fitted:
        start, known = self.start, labels != UNLABELLED
        step, text, uneven = self._trust(labels) if self.has_pool else (0, 0.5, 0)
        parts = [(self._from_guesses(labels), step)] if step else []
        if known.any() and step < 1:
            found, size = _from_labels(self.images[known], self._logits[known], labels[known])
            parts.append((found, (1 - step) * size))
            text = max(text, float(np.interp(size, *_TEXT_BY_STEP)))
        vectors = unit(text * start.improved + (1 - text) * start.parent)
        if not parts:
            return Fitted(vectors, 0, uneven)
        logits = Linear(start.sharpness * vectors, np.zeros(len(vectors), np.float32))
        for part in parts:
            logits = logits.plus(*part)
        seen = self.images if self.has_pool else self.images[known]
        return Fitted(as_unit_vectors(logits, seen), step, uneven)
