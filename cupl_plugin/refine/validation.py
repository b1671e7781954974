"""Each label judged by a fit that did not see it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cupl_plugin.encode.encoder import Vectors
from cupl_plugin.refine.examples import UNLABELLED, Numbers
from cupl_plugin.refine.method import Fitter

_FOLDS = 5
_MOST_CELLS = 40_000_000  # Images times classes, over all folds. Past it, fewer folds are run.
_SUSPECT_ODDS, _SUSPECTS_SHOWN = 20, 20


class HeldOut(NamedTuple):
    """A row for each labelled image."""

    labels: Numbers
    cosines: Vectors  # By the text alone, for a row whose fold was not run.
    parent_cosines: Vectors
    tested: Numbers  # The rows whose folds were run.

    def accuracy(self, cosines: Vectors) -> float:
        return float((cosines.argmax(1) == self.labels)[self.tested].mean())

    def suspects(self, scale: float) -> Numbers:
        """The rows that look much more like another class, the worst first."""
        lead = self.cosines.max(1) - self.cosines[np.arange(len(self.labels)), self.labels]
        order = np.argsort(-lead, kind="stable")
        return order[: int((scale * lead > np.log(_SUSPECT_ODDS)).sum())]

    def notes(self, scale: float, images: Sequence[str], classes: Sequence[str]) -> Iterator[str]:
        count, every = len(self.tested), len(self.labels)
        some = f"{count:,}" if count == every else f"{count:,} of the {every:,}"
        yield (
            f"Cross-validated accuracy: {self.accuracy(self.cosines):.1%} on {some} labelled "
            f"images, where the parent has {self.accuracy(self.parent_cosines):.1%}."
        )
        suspects = self.suspects(scale)
        if len(suspects):
            yield "These labels look wrong; they were used as given:"
        for row in suspects[:_SUSPECTS_SHOWN]:
            given, seen = classes[self.labels[row]], classes[self.cosines[row].argmax()]
            yield f"  {images[row]}: labelled {given!r}, looks like {seen!r}"
        if len(suspects) > _SUSPECTS_SHOWN:
            yield f"  and {len(suspects) - _SUSPECTS_SHOWN:,} more, less clearly"


def cross_validate(fitter: Fitter, labels: Numbers) -> HeldOut:
    """Among other images, a hidden label's image stays as one of them."""
    known, start = np.flatnonzero(labels != UNLABELLED), fitter.start
    images, by_class = fitter.images[known], np.argsort(labels[known], kind="stable")
    cells = len(fitter.images) * len(start.parent) if fitter.has_pool else 1
    count = min(_FOLDS, len(known), max(1, _MOST_CELLS // cells))
    folds = [by_class[number::_FOLDS] for number in range(count)]
    cosines = images @ start.improved.T
    for rows in folds:
        hidden = labels.copy()
        hidden[known[rows]] = UNLABELLED
        cosines[rows] = images[rows] @ fitter.fit(hidden).vectors.T
    return HeldOut(labels[known], cosines, images @ start.parent.T, np.concatenate(folds))
