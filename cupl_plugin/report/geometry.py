"""Maps and look-alikes, at a cost that grows with the number of classes, not with its square."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
PLACES = 10  # The last place stands for itself and all later ones.
_TSNE_POINTS = range(30, 1201)
_LIKENESSES = 16_000_000


def principal(vectors: Array, dimensions: int) -> Array:
    """The vectors along their main axes, scaled to lie within ±1."""
    centred = vectors - vectors.mean(0)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, : -dimensions - 1 : -1]
    return np.asarray(points / (np.abs(points).max() or 1))


def flattened(vectors: Array) -> Array:
    """Two dimensions: t-SNE, or PCA where there are too few or too many points for it."""
    points = principal(vectors, 50)
    if len(points) in _TSNE_POINTS and points.any():
        from sklearn.manifold import TSNE

        perplexity = min(30, len(points) / 4)
        points = TSNE(perplexity=perplexity, max_iter=400, random_state=0).fit_transform(points)
    return np.asarray(points[:, :2] / (np.abs(points[:, :2]).max() or 1))


class LookAlikes:
    """The nearest classes by their mean images: of every class, or of an even sample of many."""

    def __init__(self, means: Array, pictured: Array) -> None:
        """`pictured` lists the classes that have images."""
        self.sample = pictured[:: -(-(len(pictured) ** 2) // _LIKENESSES)]
        likeness = means[self.sample] @ means[pictured].T
        rows = np.arange(len(self.sample))
        likeness[rows, np.searchsorted(pictured, self.sample)] = -np.inf
        self.nearest = np.full((len(means), PLACES - 1), -1)
        for place in range(min(PLACES, len(pictured)) - 1):
            best = likeness.argmax(1)
            self.nearest[self.sample, place] = pictured[best]
            likeness[rows, best] = -np.inf

    def errors_by_place(self, labels: Array, predictions: Array) -> list[int]:
        wrong = (predictions != labels) & np.isin(labels, self.sample)
        near = (self.nearest[labels[wrong]] == predictions[wrong, None]).sum(0)
        return [*near.tolist(), int(wrong.sum() - near.sum())]
