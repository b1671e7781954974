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
_RELATED_SHARE, _NEIGHBOURS, _SPREADINGS = 0.3, 20, 3
_MARGIN, _BROAD_MARGIN = 1.8, 3.0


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


def _name_vectors(encoder: Encoder) -> Vectors:
    names = stock.packaged_classes("imagenet1k") or []
    return encoder.sentences(names)[names]


def unrelated_vectors(encoder: Encoder, class_vectors: Vectors) -> Vectors:
    """ImageNet's class names, but for those nearest to these classes."""
    vectors = _name_vectors(encoder)
    centred = unit(vectors - vectors.mean(0))
    neighbours = np.argsort(-centred @ centred.T, axis=1)[:, :_NEIGHBOURS]
    averaging = np.zeros((len(vectors), len(vectors)), np.float32)
    np.put_along_axis(averaging, neighbours, 1 / _NEIGHBOURS, axis=1)
    # "Keeshond" is far from "dog", but near other breeds that are near it.
    for _ in range(_SPREADINGS):
        centred = averaging @ centred
    classes = unit(class_vectors - vectors.mean(0))
    parts = np.array_split(classes, -(-len(classes) // _CLASSES_SAMPLED))
    nearness = np.max([(centred @ part.T).max(1) for part in parts], axis=0)
    order = np.argsort(nearness, kind="stable")
    return vectors[order[: round(len(vectors) * (1 - _RELATED_SHARE))]]


def _margin(encoder: Encoder, class_vectors: Vectors) -> float:
    """Broad classes, such as "city", fit their own images less well than narrow names do."""
    vectors = _name_vectors(encoder)
    centre = vectors.mean(0)
    narrower = float((vectors @ centre < (class_vectors @ centre).mean()).mean())
    return _MARGIN + _BROAD_MARGIN * max(0.0, 4 * narrower - 3)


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
        self.scale, self.odds = 100.0, math.exp(_margin(encoder, class_vectors))

    def _weight(self, cosines: Array) -> Any:
        return (math.e ** (self.scale * (cosines - 0.2))).sum(1)  # The shift keeps float32 finite.

    def __call__(self, images: Vectors) -> Array:
        own, other = self._weight(images @ self.classes.T), self._weight(images @ self.unrelated.T)
        nearer: Array = other > self.odds * own
        return nearer
