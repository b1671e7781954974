"""Linear functions of images: fitted by ridge regression, and turned into unit class vectors."""

from typing import NamedTuple

import numpy as np

from cupl_plugin.classifier.rules import unit
from cupl_plugin.encode.encoder import Vectors

_FLAT_BELOW = 0.003  # The mean square along a direction in which images count as having no extent.


class Linear(NamedTuple):
    slopes: Vectors  # (outputs, width)
    biases: Vectors

    def __call__(self, images: Vectors) -> Vectors:
        values: Vectors = images @ self.slopes.T
        values += self.biases
        return values

    def plus(self, other: "Linear", times: float) -> "Linear":
        return Linear(self.slopes + times * other.slopes, self.biases + times * other.biases)


def _solved(square: Vectors, ridge: float, right: Vectors) -> Vectors:
    return np.linalg.solve(square + ridge * np.eye(len(square)), right).astype(np.float32)


def regression(images: Vectors, targets: Vectors, weights: Vectors, ridge: float) -> Linear:
    """`ridge` is in units of one image's variance, so that it suits any model and any domain."""
    shares = weights / weights.sum()
    centre = shares @ images
    weighted = (images - centre) * shares[:, None]
    covariance = weighted.T @ (images - centre)
    variance = float(np.trace(covariance)) + 1e-3
    slopes = _solved(covariance, ridge * variance / len(images), weighted.T @ targets).T
    return Linear(slopes, shares @ targets - slopes @ centre)


def as_unit_vectors(logits: Linear, images: Vectors) -> Vectors:
    """Vectors whose cosines with images like these are in proportion to the logits.

    A model's image vectors fill a narrow cone. So one direction measures about 1 on them all, and
    can carry the biases; another measures about 0, and can pad the vectors to one length.
    """
    moments = images.T @ images / len(images)
    constant = _solved(moments, _FLAT_BELOW, images.mean(0))
    vectors = logits.slopes + np.outer(logits.biases - logits.biases.mean(), constant)
    vectors = vectors.astype(np.float64)
    idle = unit(_solved(moments, _FLAT_BELOW, vectors.mean(0)))
    squares, along = np.square(vectors).sum(1), vectors @ idle
    padding = np.sqrt(squares.max() - squares + along**2) - along
    return unit(vectors + np.outer(padding, idle))
