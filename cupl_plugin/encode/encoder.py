"""Vectors from the cache; the model loads only if one is missing."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cupl_plugin import devices, progress, stock
from cupl_plugin.cache import Store, content_key, key_of, remembered
from cupl_plugin.datasets import Images
from cupl_plugin.datasets.dataset import Opener
from cupl_plugin.encode.identity import identify, precision
from cupl_plugin.encode.ranks import ALONE, Ranks
from cupl_plugin.settings import ClipSpec
from prompt_bank import CuplError

if TYPE_CHECKING:
    from cupl_plugin.encode.image import ImageEncoder
    from cupl_plugin.encode.text import TextEncoder

_SECONDS_BETWEEN_WRITES = 1
Vectors = NDArray[np.float32]
Compute = Callable[[list[int]], Iterator[tuple[list[int], Vectors]]]


@dataclass
class SentenceVectors:
    rows: dict[str, int]
    table: Vectors  # A unit vector, then 1 if the sentence was cut to the context length.

    def __getitem__(self, texts: Iterable[str]) -> Vectors:
        return self.table[[self.rows[text] for text in texts], :-1]

    def count_cut(self, texts: Iterable[str]) -> int:
        return int(self.table[[self.rows[text] for text in texts], -1].sum())


def _check_finite(vectors: Vectors, kind: str) -> None:
    if not np.isfinite(vectors).all():
        raise CuplError(f"the model gives NaN for some {kind}; on a GPU, try --no_amp")


def _through_cache(
    kind: str, keys: list[bytes], width: int, compute: Compute, ranks: Ranks
) -> Vectors:
    """A row for each key. Rows that `compute` could not make are NaN."""
    store, mine = Store(kind), ranks.share(len(keys))
    table = np.full((len(keys), width), np.nan, np.float32)
    for row, value in store.get(keys[mine]):
        table[mine.start + row] = np.frombuffer(value, np.float32)
    if missing := (mine.start + np.flatnonzero(np.isnan(table[mine, 0]))).tolist():
        unsaved: list[tuple[bytes, bytes]] = []
        saved_at = 0.0
        try:
            with progress.bar(f"Encoding {kind}", len(missing)) as advance:
                for rows, vectors in compute(missing):
                    _check_finite(vectors, kind)
                    table[rows] = vectors
                    unsaved += [(keys[row], table[row].tobytes()) for row in rows]
                    advance(len(rows))
                    if time.monotonic() - saved_at > _SECONDS_BETWEEN_WRITES:
                        store.put(unsaved)
                        unsaved, saved_at = [], time.monotonic()
        finally:
            store.put(unsaved)
    ranks.exchange(table)
    return table


@contextmanager
def _loading(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # torch, safetensors and the hub each have their own.
        raise CuplError(f"cannot load {what}: {' '.join(str(error).split())[:400]}") from None


class Encoder:
    def __init__(self, spec: ClipSpec, language: str = "en", ranks: Ranks = ALONE) -> None:
        self.spec, self.language, self.ranks = spec, language, ranks
        self.precision = precision(spec)
        self.identity = identify(spec)
        self._first_use = threading.Lock()

    def fresh_model(self) -> tuple[Any, Any]:
        """The model as open_clip builds it, on the CPU, and its image transform."""
        from cupl_plugin.encode.open_clip_models import load_model

        model, tag = self.identity.model, self.identity.pretrained
        with _loading(f"{model} with {tag!r}" if tag else model):
            loaded = load_model(model, tag, self.identity.checkpoint, self.spec.model_cache_dir)
        # The cache keys must stand for the weights that were read.
        if identify(self.spec) != self.identity:
            raise CuplError(f"the weights of {model} changed during this run: run it again")
        return loaded

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Any]:
        device = devices.chosen(self.spec.device, self.ranks.local_rank)
        devices.check(device)
        model, transform = self.fresh_model()
        self._remembered_scale(lambda: model)
        with _loading(f"{self.identity.model} onto {device}"):
            return model.to(device), transform, device

    def _remembered_scale(self, model: Callable[[], Any]) -> float:
        key = ["logit scale", self.identity.fingerprint]
        return float(remembered(key, lambda: model().logit_scale.exp().item()))

    @cached_property
    def logit_scale(self) -> float:
        """The factor that the model was trained to put on a cosine."""
        return self._remembered_scale(lambda: self._loaded[0])

    @cached_property
    def _text(self) -> "TextEncoder":
        from cupl_plugin.encode.fast.probe import HALF
        from cupl_plugin.encode.open_clip_models import load_tokenizer
        from cupl_plugin.encode.text import TextEncoder

        model, _, device = self._loaded
        with _loading(f"the tokenizer of {self.identity.model} for {self.language!r}"):
            tokenizer = load_tokenizer(self.identity.model)
            if stock.needs_language(self.identity.model):
                stock.set_language(tokenizer, self.language)
        return TextEncoder(model, tokenizer, device, HALF[self.precision])

    @cached_property
    def _image(self) -> "ImageEncoder":
        from cupl_plugin.encode.fast.probe import HALF
        from cupl_plugin.encode.image import ImageEncoder

        return ImageEncoder(*self._loaded, HALF[self.precision])

    def load(self) -> "ImageEncoder":
        """Load and probe the image tower, so that the first `embed` is as quick as the rest."""
        with self._first_use:
            return self._image

    def embed(self, openers: Sequence[Opener]) -> tuple[Vectors, list[tuple[int, str]]]:
        """Unit vectors, past the cache, and why each row of NaN could not be read."""
        vectors, failures = np.full((len(openers), self.identity.width), np.nan, np.float32), []
        for batch in self.load().encode(openers, self.spec.batch_size, self.spec.num_workers):
            failures += batch.failures
            if batch.rows:
                _check_finite(batch.data.numpy(), "images")
                vectors[batch.rows] = batch.data.numpy()
        return vectors, failures

    def _keys(self, variant: object, contents: Iterable[bytes]) -> list[bytes]:
        prefix = key_of(self.identity.fingerprint, self.precision, variant)
        return [content_key(prefix + content) for content in contents]

    def sentences(self, texts: Iterable[str]) -> SentenceVectors:
        # Sorted, so that sentences with a common prefix meet in one batch.
        ordered = sorted(set(texts), key=lambda text: (text.lower(), text))

        def compute(missing: list[int]) -> Iterator[tuple[list[int], Vectors]]:
            for rows, vectors, cut in self._text.batches([ordered[row] for row in missing]):
                yield [missing[n] for n in rows], np.column_stack([vectors.numpy(), cut.numpy()])

        language = self.language if stock.needs_language(self.identity.model) else None
        keys = self._keys(language, (text.encode() for text in ordered))
        table = _through_cache("sentences", keys, self.identity.width + 1, compute, self.ranks)
        return SentenceVectors({text: row for row, text in enumerate(ordered)}, table)

    def images(self, images: Images, skip_unreadable: bool = False) -> tuple[Images, Vectors]:
        """As `readable`, but there must be one at least."""
        images, vectors = self.readable(images, skip_unreadable)
        if not len(images):
            raise CuplError("there is no readable image")
        return images, vectors

    def readable(self, images: Images, skip_unreadable: bool = False) -> tuple[Images, Vectors]:
        """The images that could be read, and their unit vectors."""
        failures: list[str] = []

        def compute(missing: list[int]) -> Iterator[tuple[list[int], Vectors]]:
            missing = images.in_reading_order(missing)
            openers = [images.openers[row] for row in missing]
            for batch in self.load().encode(openers, self.spec.batch_size, self.spec.num_workers):
                failures.extend(f"{images.names[missing[n]]}: {why}" for n, why in batch.failures)
                if batch.rows:
                    yield [missing[n] for n in batch.rows], batch.data.numpy()

        keys = self._keys(images.decoder, images.keys)
        vectors = _through_cache("images", keys, self.identity.width, compute, self.ranks)
        unreadable = images.unreadable + [
            line for some in self.ranks.gather(failures) for line in some
        ]
        _check_readable(unreadable, skip_unreadable)
        readable = np.flatnonzero(~np.isnan(vectors[:, 0]))
        if len(readable) < len(images):
            images, vectors = images.subset(readable), vectors[readable]
        return replace(images, unreadable=unreadable), vectors


def _check_readable(unreadable: Sequence[str], skip: bool) -> None:
    if unreadable and not skip:
        more = [f"and {len(unreadable) - 20} more"] if len(unreadable) > 20 else []
        raise CuplError(
            "cannot read these; finished work is kept, and --skip_unreadable leaves them out:\n  "
            + "\n  ".join([*unreadable[:20], *more])
        )
