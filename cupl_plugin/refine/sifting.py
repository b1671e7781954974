"""Unlabelled images that would mislead a fit: near-copies, and pictures of other things."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cupl_plugin.classifier.confidence import Judge
from cupl_plugin.encode.encoder import Vectors
from cupl_plugin.refine.examples import UNLABELLED, Numbers
from cupl_plugin.refine.guess import whitened
from cupl_plugin.refine.linear import regression

Flags = NDArray[np.bool_]
_COPY_COSINE, _COPY_WHITENED = 0.96, 0.6
_AT_ONCE, _COMPARED = 1024, 4096
_SMOOTHING = 3
_MOST_MISJUDGED = 0.2


class Sifted(NamedTuple):
    copies: Flags
    foreign: Flags

    @property
    def kept(self) -> Flags:
        return ~(self.copies | self.foreign)


def _copies(images: Vectors, classes: Vectors) -> Flags:
    """Those nearly equal to an earlier image.

    To keep the time linear, each is compared with those before it in order of the nearest class.
    """
    points, copies = whitened(images), np.zeros(len(images), bool)
    starts = range(0, len(images), _AT_ONCE)
    nearest = np.concatenate([(images[n : n + _AT_ONCE] @ classes.T).argmax(1) for n in starts])
    order = np.argsort(nearest, kind="stable")
    for start in starts:
        rows, others = (order[max(0, start - n) : start + _AT_ONCE] for n in (0, _COMPARED))
        alike = images[rows] @ images[others].T > _COPY_COSINE
        alike &= (points[rows] @ points[others].T > _COPY_WHITENED) & (rows[:, None] != others)
        later = rows[:, None] > others
        copies[rows] |= (alike & later).any(1)
        copies[others] |= (alike & ~later).any(0)
    return copies


def _foreign(images: Vectors, known: Flags, judge: Judge) -> Flags:
    """The judge's verdicts, smoothed: it errs on single images, less on kinds of image."""
    parts = np.array_split(images, 1 + len(images) // _COMPARED)
    verdicts = np.concatenate([judge(part) for part in parts])
    if known.any() and verdicts[known].mean() > _MOST_MISJUDGED:
        return np.zeros(len(images), bool)
    targets = (verdicts & ~known).astype(np.float32)[:, None]
    smoothed = regression(images, targets, np.ones(len(images), np.float32), _SMOOTHING)
    return smoothed(images)[:, 0] > 0.5


def sift(images: Vectors, labels: Numbers, classes: Vectors, judge: Judge) -> Sifted:
    known = labels != UNLABELLED
    copies, foreign = _copies(images, classes), np.zeros(len(images), bool)
    if not known.all():
        foreign[~copies] = _foreign(images[~copies], known[~copies], judge)
    return Sifted(copies & ~known, foreign & ~known)
