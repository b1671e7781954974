"""Scoring rules: a small class each, from image vectors to class scores on the cosine scale.

A rule's `__call__` uses operators alone, so that it also runs on tensors, for ONNX.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cupl_plugin.encode.encoder import SentenceVectors, Vectors
from prompt_bank import Sentence
from prompt_bank.bank import LevelRule

_SCORES_AT_ONCE = 2**20


class Scorer(Protocol):
    vectors: Vectors  # A unit vector for each class.
    linear: bool  # Whether the scores are the cosines to those.
    length: float  # How much shorter than 1 the vectors behind the scores are.

    def __call__(self, images: Vectors) -> Vectors: ...


def unit(vectors: NDArray[Any]) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)


def mean_vector(sentences: Sequence[Sentence], table: SentenceVectors) -> Vectors:
    weights = np.array([sentence.weight for sentence in sentences])
    shares: Vectors = (weights / weights.sum()).astype(np.float32)
    return shares @ table[(sentence.text for sentence in sentences)]


class MeanScorer:
    """CuPL's rule, and clip_benchmark's: the cosine to the normalised mean."""

    linear, length = True, 1.0

    def __init__(self, means: NDArray[Any]) -> None:
        self.vectors = unit(means)

    def __call__(self, images: Vectors) -> Vectors:
        return images @ self.vectors.T


class LevelScorer:
    """Hierarchical Comparisons' running average.

    A level's mean cosine is the product with its mean vector, so a level costs one column.
    """

    linear = False

    def __init__(self, means: Sequence[Vectors], rule: LevelRule) -> None:
        self.base_weight, self.tolerance = rule.base_weight, rule.tolerance
        self.vectors = unit(np.stack([levels.mean(0) for levels in means]))
        means = [own if len(own) > 1 else own[[0, 0]] for own in means]
        # Deepest first: the classes that reach a level are then a leading slice.
        order = np.argsort([-len(own) for own in means], kind="stable")
        depths = range(len(means[order[0]]))
        levels = [np.stack([means[c][n] for c in order if len(means[c]) > n]) for n in depths]
        self.positions, self.levels = np.argsort(order), np.concatenate(levels)
        self.bounds = [0, *accumulate(map(len, levels))]
        self.length = float(np.linalg.norm(levels[:2], axis=-1).mean())

    def steps(self, images: Vectors) -> Iterator[tuple[Vectors, Any]]:
        """For each level: the mean cosines, a class a row, and 1 where they count."""
        previous: Any = None
        for depth, (start, end) in enumerate(pairwise(self.bounds)):
            cosines = self.levels[start:end] @ images.T
            if depth < 2:
                counts = cosines * 0 + 1
            else:
                counts = counts[: end - start] * (
                    cosines - previous[: end - start] > self.tolerance
                )
            yield cosines, counts
            previous = cosines

    def __call__(self, images: Vectors) -> Vectors:
        steps = self.steps(images)
        (base, _), (first, ones) = next(steps), next(steps)
        total, counted = first * 1, ones * 1
        for cosines, counts in steps:
            total[: len(cosines)] += cosines * counts
            counted[: len(cosines)] += counts
        scores: Vectors = self.base_weight * base + (1 - self.base_weight) * total / counted
        return scores[self.positions].T


def in_chunks(score: Scorer, images: Vectors) -> Iterator[tuple[slice, Vectors]]:
    step = max(64, _SCORES_AT_ONCE // len(score.vectors))
    for start in range(0, len(images), step):
        rows = slice(start, start + step)
        yield rows, score(images[rows])
