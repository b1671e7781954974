"""A guess at each image's class, from the text and from how the images cluster."""

import numpy as np

from cupl_plugin.classifier.rules import unit
from cupl_plugin.encode.encoder import Vectors
from cupl_plugin.refine.examples import UNLABELLED, Numbers

_ROUNDS, _SINKHORN_ROUNDS = 8, 12
_PULL = 22  # The say of an image's likeness to the rest of a class.
_LABEL_WEIGHT = 10  # How many guessed images a labelled one counts for.
_LOWEST_LOGIT, _LOWEST_BOOST = -30, 1e-6  # Below these lie denormal numbers, which are slow.
_CELLS_AT_ONCE = 2**19


def whitened(images: Vectors) -> Vectors:
    """Damps the few directions, such as style and lighting, in which all images vary most."""
    centred = images - images.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(images))
    return unit(centred @ (axes / np.sqrt(variances.clip(0) + variances.mean() + 1e-9)))


def to_shares(logits: Vectors) -> Vectors:
    """The softmax, in place."""
    logits -= logits.max(1, keepdims=True)
    np.exp(np.maximum(logits, _LOWEST_LOGIT, out=logits), out=logits)
    logits /= logits.sum(1, keepdims=True)
    return logits


def equalising_boost(shares: Vectors) -> Vectors:
    """Sinkhorn's scaling: what to multiply each class by, so that all are equally common."""
    boost = np.ones(shares.shape[1], np.float32)
    for _ in range(_SINKHORN_ROUNDS):
        boost /= boost * ((1 / (shares @ boost)) @ shares) * (len(boost) / len(shares)) + 1e-6
        boost = np.maximum(boost / boost.max(), _LOWEST_BOOST)
    return boost


def skew(shares: Vectors) -> float:
    """How far the classes' sizes are from equal, in nats."""
    sizes = shares.mean(0, dtype=np.float64)
    return float(sizes @ np.log(sizes * len(sizes) + 1e-12))


def _reconsider(shares: Vectors, points: Vectors, logits: Vectors) -> None:
    """Adds each image's cosine to each class's mean without it, so it cannot confirm itself."""
    sums = shares.T @ points
    lengths = np.square(sums).sum(1) + 1
    step = max(64, _CELLS_AT_ONCE // len(sums))
    for start in range(0, len(points), step):
        rows = slice(start, start + step)
        own = shares[rows]
        products = points[rows] @ sums.T - own
        products *= _PULL / np.sqrt(np.maximum(lengths - own * (2 * products + own), 1))
        shares[rows] = to_shares(np.add(products, logits[rows], out=products))


def guess(points: Vectors, logits: Vectors, labels: Numbers, balance: float) -> Vectors:
    """Each image's share in each class. `balance` is how far to move the sizes toward equal."""
    shares, known = to_shares(logits.copy()), np.flatnonzero(labels != UNLABELLED)
    for number in range(_ROUNDS + 1):
        if number:
            shares[known] *= _LABEL_WEIGHT
            _reconsider(shares, points, logits)
        if balance:
            shares *= equalising_boost(shares) ** balance
            shares /= shares.sum(1, keepdims=True)
        shares[known] = 0
        shares[known, labels[known]] = 1
    return shares
