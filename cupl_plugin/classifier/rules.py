"""Class scores for image vectors, in bounded memory."""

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

    def __init__(self, means: NDArray[Any]) -> None:
        self.vectors = unit(means)

    def __call__(self, images: Vectors) -> Vectors:
        return images @ self.vectors.T


class LevelScorer:
    """Hierarchical Comparisons' running average.

    A level's mean cosine is the product with its mean vector, so a level costs one column.
    """

    def __init__(self, means: Sequence[Vectors], rule: LevelRule) -> None:
        self.rule = rule
        self.vectors = unit(np.stack([levels.mean(0) for levels in means]))
        # Deepest first: the classes that reach a level are then a leading slice.
        order = np.argsort([-len(levels) for levels in means], kind="stable")
        self.positions = np.argsort(order)
        self.levels = [
            np.stack([means[c][depth] for c in order if len(means[c]) > depth])
            for depth in range(len(means[order[0]]))
        ]

    def __call__(self, images: Vectors) -> Vectors:
        scores: Vectors = self.levels[0] @ images.T
        if len(self.levels) > 1:
            previous = self.levels[1] @ images.T
            total, counted = previous.copy(), np.ones_like(previous)
            rising = np.ones(previous.shape, bool)
            for level in self.levels[2:]:
                current, reach = level @ images.T, len(level)
                rising = rising[:reach] & (current - previous[:reach] > self.rule.tolerance)
                total[:reach] += current * rising
                counted[:reach] += rising
                previous = current
            deep, share = len(total), self.rule.base_weight
            scores[:deep] = share * scores[:deep] + (1 - share) * total / counted
        return scores[self.positions].T


def counted_levels(cosines: Sequence[float], rule: LevelRule) -> int:
    """How many levels, from level 0, have a say in one class's score for one image."""
    stops = (j for j in range(2, len(cosines)) if cosines[j] - cosines[j - 1] <= rule.tolerance)
    return next(stops, len(cosines))


def scorer(classes: Sequence[BankClass], rule: LevelRule | None, table: SentenceVectors) -> Scorer:
    if rule is None:
        return MeanScorer(np.stack([mean_vector(entry.counted(), table) for entry in classes]))
    means = [np.stack([mean_vector(level, table) for level in c.levels()]) for c in classes]
    return LevelScorer(means, rule)


def in_chunks(score: Scorer, images: Vectors) -> Iterator[tuple[slice, Vectors]]:
    step = max(64, _SCORES_AT_ONCE // len(score.vectors))
    for start in range(0, len(images), step):
        rows = slice(start, start + step)
        yield rows, score(images[rows])
