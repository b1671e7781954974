"""The images that a fit learns from, with and without labels, and the record of having seen them."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cupl_plugin import datasets, progress
from cupl_plugin.cache import content_key
from cupl_plugin.datasets import Images
from cupl_plugin.encode.encoder import Encoder, Vectors
from cupl_plugin.settings import DatasetSpec, RefineSpec
from prompt_bank import CuplError
from prompt_bank.bank import FINGERPRINT_BYTES, SeenImages
from prompt_bank.names import ClassName

MAX_IMAGES = 50_000  # More add little.
UNLABELLED = -1
Numbers = NDArray[np.int64]


def specs_of(asked: RefineSpec, data: DatasetSpec) -> tuple[DatasetSpec | None, DatasetSpec | None]:
    """The images and the labels. The settings that say where images are go to the first given."""
    images = replace(data, name=asked.images, names=None) if asked.images else None
    labels = replace(data, name=asked.labels) if asked.labels else None
    if images and labels:
        labels = replace(labels, root=None, image_column=None, split_column=None)
    return images, labels


def _distinct(images: Images) -> Images:
    """Each image once for each label, ordered by hash: a file's name and place say nothing."""
    pairs = list(zip(images.keys, images.labels.tolist(), strict=True))
    first = {pair: row for row, pair in reversed(list(enumerate(pairs)))}
    return images.subset(np.array([first[pair] for pair in sorted(first)], int))


def _marks(images: Images | None) -> set[bytes]:
    return {key[:FINGERPRINT_BYTES] for key in images.keys} if images else set()


class Encoded(NamedTuple):
    vectors: Vectors
    labels: Numbers  # A class's number, or UNLABELLED.
    names: list[str]


@dataclass
class Examples:
    unlabelled: Images | None
    labelled: Images | None

    @classmethod
    def read(
        cls, images: DatasetSpec | None, labels: DatasetSpec | None, names: Sequence[ClassName]
    ) -> "Examples":
        labelled = _distinct(datasets.labelled_images(labels, names)) if labels else None
        if labelled and labelled.labels.ndim > 1:
            raise CuplError("--labels gives an image several labels at once; refine takes one")
        if not images:
            return cls(None, labelled)
        found = _distinct(datasets.unlabelled_images(images))
        known = set(labelled.keys) if labelled else set()
        rows = [row for row, key in enumerate(found.keys) if key not in known]
        if len(rows) > MAX_IMAGES:
            progress.note(f"Using a sample of {MAX_IMAGES:,} of the {len(rows):,} images.")
        return cls(found.subset(np.array(rows[:MAX_IMAGES], int)), labelled)

    def encode(self, encoder: Encoder, skip_unreadable: bool) -> Encoded:
        """The labelled images, then the others. Those that cannot be read are forgotten."""
        parts = [np.empty((0, encoder.identity.width), np.float32)]
        labels, names = [], []
        if self.labelled:
            self.labelled, vectors = encoder.images(self.labelled, skip_unreadable)
            parts, labels, names = [vectors], self.labelled.labels.tolist(), self.labelled.names
        if self.unlabelled:
            self.unlabelled, vectors = encoder.images(self.unlabelled, skip_unreadable)
            parts.append(vectors)
            labels, names = labels + [UNLABELLED] * len(vectors), names + self.unlabelled.names
        return Encoded(np.concatenate(parts), np.array(labels, np.int64), names)

    @property
    def unreadable(self) -> list[str]:
        both = (images.unreadable for images in (self.labelled, self.unlabelled) if images)
        return list(dict.fromkeys(line for lines in both for line in lines))

    def cover(self, images: SeenImages | None, labelled: SeenImages | None) -> bool:
        """Whether these hold all that an earlier fit saw."""
        with_labels = _marks(self.labelled)
        return (not labelled or labelled.marks() <= with_labels) and (
            not images or images.marks() <= with_labels | _marks(self.unlabelled)
        )


def record(
    images: Images | None,
    earlier: SeenImages | None,
    balanced: bool,
    less: SeenImages | None = None,
) -> SeenImages | None:
    """The images that shaped a bank, its parent's included."""
    marks = _marks(images) | (earlier.marks() if earlier else set())
    packed = b"".join(sorted(marks - (less.marks() if less else set())))
    if not packed:
        return None
    return SeenImages(
        count=len(packed) // FINGERPRINT_BYTES,
        digest=images.digest if images and not earlier else content_key(packed).hex(),
        balanced=balanced or bool(earlier and earlier.balanced),
        fingerprints=base64.b64encode(packed).decode(),
    )
