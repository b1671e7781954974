"""What the rest of the program knows about a dataset."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cupl_plugin.cache import content_key, file_keys
from cupl_plugin.datasets.pictures import MiddleFrame, Opener, Photo
from prompt_bank.names import ClassName, summary

__all__ = ["UNLABELLED", "Dataset", "FileKeys", "Images", "Opener", "filled"]

UNLABELLED = -1


class FileKeys(Sequence[bytes]):
    """Hashed on first use, so that a sample of a large dataset reads only its own files."""

    def __init__(self, paths: list[str]) -> None:
        self._paths, self._keys = paths, list[bytes]()

    def _all(self) -> list[bytes]:
        self._keys = self._keys or file_keys(self._paths)
        return self._keys

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, place: Any) -> Any:
        return self._all()[place]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._all())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._all() == list(other)

    def subset(self, rows: Iterable[int]) -> Sequence[bytes]:
        if self._keys:
            return [self._keys[row] for row in rows]
        return FileKeys([self._paths[row] for row in rows])


def turns(groups: NDArray[Any]) -> NDArray[Any]:
    """Each item's place among the items of its group."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), int)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


@dataclass
class Images:
    keys: Sequence[bytes]  # A hash of each image's content.
    names: list[str]
    labels: NDArray[Any]  # (N,) class numbers, or (N, C) flags for a multi-label dataset.
    openers: Sequence[Opener]
    decoder: str  # The same bytes give other pixels with another decoder.
    unreadable: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def paths(self) -> list[str] | None:
        """The files, where each image is one."""
        paths = [own.path for own in self.openers if isinstance(own, Photo | MiddleFrame)]
        return paths if len(paths) == len(self) else None

    @property
    def digest(self) -> str:
        return content_key(b"".join(self.keys) + self.labels.astype(np.int32).tobytes()).hex()

    def in_reading_order(self, rows: Iterable[int]) -> list[int]:
        """Open many images in this order: a parquet file can only be read forwards."""
        return sorted(rows, key=lambda row: getattr(self.openers[row], "place", ()))

    def subset(self, rows: NDArray[Any]) -> Self:
        keys = self.keys
        return replace(
            self,
            keys=keys.subset(rows) if isinstance(keys, FileKeys) else [keys[row] for row in rows],
            names=[self.names[row] for row in rows],
            labels=self.labels[rows],
            openers=[self.openers[row] for row in rows],
        )

    def sample(self, limit: int, seed: int) -> Self:
        """`limit` images, taken from each class in turn."""
        order = np.random.default_rng(seed).permutation(len(self))
        if self.labels.ndim == 1:
            order = order[np.argsort(turns(self.labels[order]), kind="stable")]
        return self.subset(np.sort(order[:limit]))


@dataclass
class Dataset:
    name: str  # Never a path.
    split: str
    classes: list[str]
    templates: list[str]
    load_images: Callable[[], Images]
    stock_root: str | None = None  # Where the stock CLI finds it, if it can load it.
    wordnet_ids: list[str | None] | None = None
    folder: str | None = None
    own: bool = False  # A user's folder: its name says nothing, even if it is "pets".
    aliases: list[tuple[str, ...]] | None = None  # Other spellings of each class.
    inputs: list[str] = field(default_factory=list)  # The local files and folders that it reads.
    sentences: list[list[str]] | None = None  # Each class's own, in place of the templates.
    # Each image's label and a line for each missing one, where that is cheaper than `load_images`.
    load_labels: Callable[[], tuple[NDArray[Any], list[str]]] | None = None
    verbatim: bool = False  # Its class names are published ones, to be kept to the letter.
    numbers: list[int] | None = None  # The number that its files give each class.

    @property
    def names(self) -> list[ClassName]:
        count = len(self.classes)
        ids, aliases = self.wordnet_ids or [None] * count, self.aliases or [()] * count
        return list(map(ClassName, self.classes, ids, aliases))

    def summary(self) -> str:
        return summary(self.classes)

    def counts(self) -> tuple[list[int], list[str]]:
        """How many images each class has, and a line for each that is known to be unreadable."""
        if self.load_labels:
            labels, unreadable = self.load_labels()
        else:
            images = self.load_images()
            labels, unreadable = images.labels, images.unreadable
        counts = labels.sum(0) if labels.ndim > 1 else np.bincount(labels, None, len(self.classes))
        return counts.tolist(), unreadable

    def standard_sentences(self) -> list[list[str]]:
        return self.sentences or [filled(self.templates, name) for name in self.classes]


def filled(templates: Sequence[str], class_name: str) -> list[str]:
    return [template.replace("{c}", class_name) for template in templates]
