"""Which thumbnails the page holds."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cupl_plugin.datasets.dataset import turns
from cupl_plugin.evaluate.details import Details

THUMBNAIL_BYTES = 7_000_000  # Keeps the file small enough to mail.
_OF_A_KIND = 8  # As many as the page shows for a class and a winner.


class Picture(NamedTuple):
    worth: float
    row: int
    jpeg: str


def candidates(details: Sequence[Details], standard: Details | None) -> list[Picture]:
    """One comparison's thumbnails, from whichever row kept them, with how much each tells."""
    jpegs: dict[int, str] = {}
    for own in details:
        jpegs |= own.thumbnails(standard.predictions if standard else None)
    if not jpegs:
        return []
    labels, rows = details[0].labels, np.array(sorted(jpegs))
    right = np.stack([own.predictions == labels for own in details])
    by_class = np.stack([np.bincount(labels, own) for own in right])
    spread = np.ptp(by_class, axis=0) / np.maximum(np.bincount(labels), 1)
    # Images of one class that the same rows got right all tell the same.
    kinds = np.unique(np.vstack([labels[rows], right[:, rows]]), axis=1, return_inverse=True)[1]
    return [
        Picture((spread[labels[row]] + 0.01) / (turn + 1), row, jpegs[row])
        for row, turn in zip(rows.tolist(), turns(kinds.ravel()).tolist(), strict=True)
        if turn < _OF_A_KIND
    ]


def share_out(views: Sequence[dict[str, Any]], offered: Sequence[list[Picture]]) -> list[str]:
    """Gives each view its `pictures`, as positions in the list that it returns."""
    kept: dict[str, int] = {}
    budget = THUMBNAIL_BYTES
    everything = [(p, view) for view, own in zip(views, offered, strict=True) for p in own]
    for (_, row, jpeg), view in sorted(everything, key=lambda pair: -pair[0].worth):
        if jpeg not in kept and len(jpeg) <= budget:
            kept[jpeg] = len(kept)
            budget -= len(jpeg)
        if jpeg in kept:
            view["pictures"][row] = kept[jpeg]
    return list(kept)
