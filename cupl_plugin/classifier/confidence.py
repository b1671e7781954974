"""From cosines to probabilities, and to "none of these".

A judge's `__call__` uses operators alone, so that it also runs on tensors, for ONNX.
"""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cupl_plugin import stock
from cupl_plugin.classifier.fits import unpack
from cupl_plugin.classifier.rules import unit
from cupl_plugin.encode.encoder import Encoder, Vectors
from prompt_bank.bank import Familiar

Array = NDArray[Any]
_USUAL_GAP, _SCALE_RANGE = 0.085, (0.7, 1.15)
_CLASSES_SAMPLED = 500
_BINS = 10
_RELATED_SHARE = 0.1


def plain_scale(class_vectors: Vectors, logit_scale: float) -> float:
    """The model's own scale, lowered for classes that read alike, where it is too confident."""
    rows = np.linspace(0, len(class_vectors) - 1, min(len(class_vectors), _CLASSES_SAMPLED))
    cosines = class_vectors[rows.astype(int)] @ class_vectors.T
    cosines[np.arange(len(rows)), rows.astype(int)] = -1
    gap = float((1 - cosines.max(1)).mean())
    return logit_scale * float(np.clip(gap / _USUAL_GAP, *_SCALE_RANGE))


def softmax(logits: Array) -> Array:
    powers: Array = np.exp(logits - logits.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


def calibration_error(confidences: Array, right: Array) -> float:
    """The mean gap between stated probability and accuracy, over ten equal bins."""
    bins = np.minimum((confidences * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(bins))


def unrelated_vectors(encoder: Encoder, class_vectors: Vectors) -> Vectors:
    """ImageNet's class names, but for those nearest to these classes."""
    names = stock.packaged_classes("imagenet1k") or []
    vectors = encoder.sentences(names)[names]
    order = np.argsort((vectors @ class_vectors.T).max(1), kind="stable")
    return vectors[order[: round(len(names) * (1 - _RELATED_SHARE))]]


class Judge(Protocol):
    """Says which images belong to none of the classes."""

    def __call__(self, images: Vectors) -> Array: ...


class FarFromCentres:
    """Unknown: far from all the images that a fit saw."""

    def __init__(self, familiar: Familiar) -> None:
        self.centres, self.threshold = unit(unpack(familiar.centres)), familiar.threshold

    def __call__(self, images: Vectors) -> Array:
        far: Array = (images @ self.centres.T >= self.threshold).sum(1) == 0
        return far


class NearerToUnrelated:
    """Unknown: names of other things, together, fit the image clearly better than the classes."""

    def __init__(self, encoder: Encoder, class_vectors: Vectors) -> None:
        self.classes, self.unrelated = class_vectors, unrelated_vectors(encoder, class_vectors)
        self.scale, self.odds = 100.0, math.e**2

    def _weight(self, cosines: Array) -> Any:
        return (math.e ** (self.scale * (cosines - 0.2))).sum(1)  # The shift keeps float32 finite.

    def __call__(self, images: Vectors) -> Array:
        own, other = self._weight(images @ self.classes.T), self._weight(images @ self.unrelated.T)
        nearer: Array = other > self.odds * own
        return nearer
