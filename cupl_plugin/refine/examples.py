"""The images that a fit learns from, with and without labels, and the record of them."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cupl_plugin import datasets, progress
from cupl_plugin.cache import content_key
from cupl_plugin.datasets import Images
from cupl_plugin.encode.encoder import Encoder, Vectors
from cupl_plugin.settings import DatasetSpec, RefineSpec
from prompt_bank import CuplError
from prompt_bank.bank import FINGERPRINT_BYTES, Provenance, SeenImages
from prompt_bank.names import ClassName

MAX_IMAGES = 50_000  # More add little.
UNLABELLED = -1
Numbers = NDArray[np.int64]
Labels = DatasetSpec | Sequence[DatasetSpec] | None
_COPY = re.compile(r"copy-of-([0-9a-f]{32})\.png$")
_LISTED = 20


def specs_of(asked: RefineSpec, data: DatasetSpec) -> tuple[DatasetSpec | None, DatasetSpec | None]:
    """The images and the labels. The settings that say where images are go to the first given."""
    images = replace(data, name=asked.images, names=None) if asked.images else None
    labels = replace(data, name=asked.labels) if asked.labels else None
    if images and labels:
        labels = replace(labels, root=None, image_column=None, split_column=None)
    return images, labels


def _each(labels: Labels) -> list[DatasetSpec]:
    return [labels] if isinstance(labels, DatasetSpec) else list(labels or ())


def local_paths(images: DatasetSpec | None, labels: Labels) -> list[str]:
    return [path for spec in _each(images) + _each(labels) for path in datasets.local_paths(spec)]


def copy_name(key: bytes) -> str:
    """For a copy of an image that is no file. By this name it still counts as that image."""
    return f"copy-of-{key.hex()}.png"


def _originals(images: Images) -> list[bytes]:
    copies = map(_COPY.search, images.names)
    return [bytes.fromhex(c[1]) if c else key for c, key in zip(copies, images.keys, strict=True)]


def _marks(keys: Iterable[bytes]) -> set[bytes]:
    return {key[:FINGERPRINT_BYTES] for key in keys}


def _fresh(images: Images, taken: dict[bytes, tuple[int, str]]) -> Images:
    """Those not yet `taken`, ordered by hash: a file's name and place say nothing."""
    rows = []
    for key, row in sorted(zip(_originals(images), range(len(images)), strict=True)):
        label, name = int(images.labels[row]), images.names[row]
        if key not in taken:
            taken[key] = label, name
            rows.append(row)
        elif label not in (UNLABELLED, taken[key][0]):
            first = taken[key][1]
            progress.note(f"{name} has another label than {first}, the same image, which counts.")
    return images.subset(np.array(rows, int))


def _record(parts: list[Images], earlier: SeenImages | None, less: set[bytes]) -> SeenImages | None:
    before = earlier.marks() if earlier else set()
    added = _marks(key for part in parts for key in _originals(part)) - before
    marks = (before | added | _marks(key for part in parts for key in part.keys)) - less
    if not marks:
        return None
    digests = [earlier.digest] if earlier else []
    digests += [part.digest for part in parts]
    return SeenImages(
        count=(earlier.count if earlier else 0) + len(added) - len((before | added) & less),
        digest=content_key("".join(digests).encode()).hex() if digests[1:] else digests[0],
        balanced=bool(earlier and earlier.balanced),
        fingerprints=base64.b64encode(b"".join(sorted(marks))).decode(),
    )


class Encoded(NamedTuple):
    """The labelled images, then the others."""

    vectors: Vectors
    labels: Numbers  # A class's number, or UNLABELLED.
    names: list[str]


class Examples:
    """Each image once: one that has a label is not also among the unlabelled."""

    def __init__(
        self, images: DatasetSpec | None, labels: Labels, classes: Sequence[ClassName]
    ) -> None:
        taken: dict[bytes, tuple[int, str]] = {}
        self.labelled = [_fresh(datasets.labelled_images(s, classes), taken) for s in _each(labels)]
        self.pool: list[Images] = []  # None or one.
        if images:
            found = datasets.unlabelled_images(images)
            found = _fresh(replace(found, labels=np.full(len(found), UNLABELLED)), taken)
            if len(found) > MAX_IMAGES:
                progress.note(f"Using a sample of {MAX_IMAGES:,} of the {len(found):,} images.")
            self.pool = [found.subset(np.arange(min(len(found), MAX_IMAGES)))]
        if (images or labels) and not taken:
            raise CuplError("there is no readable image")

    def encode(self, encoder: Encoder, skip_unreadable: bool) -> Encoded:
        """Images that cannot be read are listed, and then forgotten."""
        vectors = [np.empty((0, encoder.identity.width), np.float32)]
        unreadable = []
        for parts in (self.labelled, self.pool):
            for number, part in enumerate(parts):
                if len(part) or (part.unreadable and not skip_unreadable):
                    part, found = encoder.images(part, skip_unreadable)
                    vectors.append(found)
                parts[number] = replace(part, unreadable=[])
                unreadable += part.unreadable
        for why in unreadable[:_LISTED]:
            progress.note(f"skipped {why}")
        if len(unreadable) > _LISTED:
            progress.note(f"skipped {len(unreadable) - _LISTED:,} more")
        every = self.labelled + self.pool
        labels = np.array([label for part in every for label in part.labels.tolist()], np.int64)
        return Encoded(np.concatenate(vectors), labels, [n for part in every for n in part.names])

    def cover(self, origin: Provenance) -> bool:
        """Whether these hold all that an earlier fit saw."""
        labelled, others = (
            _marks(key for part in parts for key in (*part.keys, *_originals(part)))
            for parts in (self.labelled, self.pool)
        )
        pairs = ((origin.labelled, labelled), (origin.images, labelled | others))
        return all(seen.marks() <= ours for seen, ours in pairs if seen)

    def record(self, origin: Provenance, balanced: bool) -> None:
        """Adds these to the images that shaped a bank, among which are its parent's."""
        if self.cover(origin):
            origin.images = origin.labelled = None
        origin.labelled = _record(self.labelled, origin.labelled, set())
        less = origin.labelled.marks() if origin.labelled else set()
        origin.images = _record(self.pool, origin.images, less)
        if origin.images and balanced:
            origin.images.balanced = True
