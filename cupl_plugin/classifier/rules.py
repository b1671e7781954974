"""Scoring rules: a small class each, from image vectors to class scores on the cosine scale.

A rule's `__call__` uses operators alone, so that it also runs on tensors, for ONNX.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cupl_plugin.encode.encoder import SentenceVectors, Vectors
from prompt_bank import BankClass, Sentence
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

    def __init__(self, classes: Sequence[BankClass], rule: LevelRule, table: SentenceVectors):
        means = [np.stack([mean_vector(level, table) for level in c.levels()]) for c in classes]
        depths = np.array([len(levels) for levels in means])
        steps = range(max(2, depths.max()))
        self.base_weight, self.tolerance = rule.base_weight, rule.tolerance
        self.vectors = unit(np.stack([levels.mean(0) for levels in means]))
        # A class that ends early repeats its last level, which then does not count.
        self.levels = np.array([[own[min(n, len(own) - 1)] for own in means] for n in steps])
        self.present = np.array([depths > n for n in steps], np.float32)
        self.length = float(np.linalg.norm(self.levels[:2], axis=-1).mean())

    def steps(self, images: Vectors) -> Iterator[tuple[Vectors, Any]]:
        """From level 1 on: the mean cosines, and 1 where they count."""
        previous, counts = images @ self.levels[1].T, self.present[0]
        yield previous, counts
        for depth in range(2, len(self.levels)):
            current = images @ self.levels[depth].T
            counts = counts * self.present[depth] * (current - previous > self.tolerance)
            yield current, counts
            previous = current

    def __call__(self, images: Vectors) -> Vectors:
        total: Any = 0
        counted: Any = 0
        for cosines, counts in self.steps(images):
            total, counted = total + cosines * counts, counted + counts
        base = images @ self.levels[0].T
        scores: Vectors = self.base_weight * base + (1 - self.base_weight) * total / counted
        return scores


def in_chunks(score: Scorer, images: Vectors) -> Iterator[tuple[slice, Vectors]]:
    step = max(64, _SCORES_AT_ONCE // len(score.vectors))
    for start in range(0, len(images), step):
        rows = slice(start, start + step)
        yield rows, score(images[rows])
