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
# The least cosines, plain and whitened. The first pair finds recompressed copies. The second finds
# crops too, but also true images of a uniform class, so those it finds are not set aside.
_COPY, _LOOKALIKE = (0.96, 0.6), (0.93, 0.4)
_AT_ONCE, _COMPARED = 1024, 4096
_SMOOTHING = 3
_MOST_MISJUDGED = 0.2


class Sifted(NamedTuple):
    copies: Flags
    foreign: Flags
    lookalikes: Flags

    @property
    def kept(self) -> Flags:
        return ~(self.copies | self.foreign)

    @property
    def distinct(self) -> int:
        return int((self.kept & ~self.lookalikes).sum())


def _repeats(images: Vectors, classes: Vectors) -> Flags:
    """Those that are a copy of an earlier image, and those that look like one.

    To keep the time linear, each is compared with those before it in order of the nearest class.
    """
    points, found = whitened(images), np.zeros((2, len(images)), bool)
    starts = range(0, len(images), _AT_ONCE)
    nearest = np.concatenate([(images[n : n + _AT_ONCE] @ classes.T).argmax(1) for n in starts])
    order = np.argsort(nearest, kind="stable")
    for start in starts:
        rows, others = (order[max(0, start - n) : start + _AT_ONCE] for n in (0, _COMPARED))
        cosines = images[rows] @ images[others].T
        ours, theirs = np.nonzero((cosines > _LOOKALIKE[0]) & (rows[:, None] != others))
        if not len(ours):
            continue
        plain, white = cosines[ours, theirs], (points[rows] @ points[others].T)[ours, theirs]
        later = np.maximum(rows[ours], others[theirs])
        for flags, least in zip(found, (_COPY, _LOOKALIKE), strict=True):
            flags[later[(plain > least[0]) & (white > least[1])]] = True
    return found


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
    (copies, lookalikes), foreign = _repeats(images, classes), np.zeros(len(images), bool)
    if not known.all():
        foreign[~copies] = _foreign(images[~copies], known[~copies], judge)
    return Sifted(copies & ~known, foreign & ~known, lookalikes & ~known)
