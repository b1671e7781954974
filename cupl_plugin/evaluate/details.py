"""What the report needs, kept at evaluation time so that it needs no model and no dataset."""

import base64
import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from cupl_plugin.cache import Store, content_key, remembered
from cupl_plugin.classifier.prompt_sets import PromptSet
from cupl_plugin.classifier.rules import MeanScorer, in_chunks, unit
from cupl_plugin.datasets import Images
from cupl_plugin.datasets.dataset import turns
from cupl_plugin.encode.encoder import SentenceVectors, Vectors
from prompt_bank import CuplError, Sentence, files
from prompt_bank.bank import Record

Array = NDArray[Any]
CURVE_IMAGES = 10_000
_CURVE_SCORES = 10_000_000  # Fewer images above 1,000 classes, so that the cost stays level.
_THUMBNAIL_SIDE = 64
_THUMBNAILS, _MOST_THUMBNAILS = 1_000, 4_000
_MAPPED_SENTENCES, _MAPPED_A_CLASS = 1_500, (3, 30)


class Example(Record):
    """A thumbnail as cupl 0.1 kept it: one of a class's first images that changed one way."""

    label: int
    fixed: bool
    wrong: int
    jpeg: str


class Notes(Record):
    classes: list[str]
    examples: list[Example] = []
    curves: dict[str, list[tuple[int, float]]] = {}
    curve_images: int = CURVE_IMAGES  # At most.
    mapped: list[tuple[int, str, str | None]] = []  # The class, text and question of a sentence.
    bank_file: str | None = None


def _changed(labels: Array, predictions: Array, standard: Array) -> tuple[Array, Array]:
    """The images that only one of the two got right, and a number for their class and winner."""
    right = predictions == labels
    rows = np.flatnonzero(right != (standard == labels))
    return rows, 2 * labels[rows].astype(int) + right[rows]


def _some_counts(most: int) -> list[int]:
    return [n for n in (1, 2, 3, 5, 10, 20, 50, 100) if n < most] + [most]


def _by_question(sentences: list[Sentence]) -> tuple[list[int], list[int]]:
    """Each sentence's question number, and its place among that question's answers."""
    answers: dict[str | None, list[int]] = {}
    for sentence in sentences:
        answers.setdefault(sentence.question, [len(answers), 0])
    numbers, places = [], []
    for sentence in sentences:
        answer = answers[sentence.question]
        numbers.append(answer[0])
        places.append(answer[1])
        answer[1] += 1
    return numbers, places


@dataclass
class Keeper:
    """Writes the details of each prompt set that was scored on these images."""

    classes: list[str]
    images: Images
    vectors: Vectors
    table: SentenceVectors
    standard: Array
    thumbnails: bool
    _jpegs: dict[int, bytes] = field(default_factory=dict, init=False)

    @cached_property
    def _image_means(self) -> Array:
        order = np.argsort(self.images.labels, kind="stable")
        bounds = np.searchsorted(self.images.labels[order], np.arange(1, len(self.classes)))
        return _coarse(np.stack([self.vectors[rows].sum(0) for rows in np.split(order, bounds)]))

    def _pictured(self, predictions: Array) -> list[int]:
        """The images that changed against the standard templates, taken from each class in turn.

        Where one bank is right and another wrong, exactly one of them differs from the standard.
        So these serve any two banks, also those of separate runs.
        """
        rows, groups = _changed(self.images.labels, predictions, self.standard)
        places = turns(groups)
        count = min(max(_THUMBNAILS, int((places < 2).sum())), _MOST_THUMBNAILS)
        return sorted(rows[np.argsort(places, kind="stable")[:count]].tolist())

    def _shrunk(self, rows: Sequence[int]) -> list[bytes]:
        images = self.images
        new = images.in_reading_order([row for row in rows if row not in self._jpegs])

        def shrink(n: int) -> bytes:
            image, data = images.openers[new[n]](), io.BytesIO()
            side = min(_THUMBNAIL_SIDE, *image.size)
            small = ImageOps.fit(image, (side, side)).convert("RGB")
            small.info = {}  # A JPEG's comment can name a person or a path.
            small.save(data, "jpeg", quality=70, optimize=True)
            return data.getvalue()

        if new:
            keys = [content_key(b"bare" + images.decoder.encode() + images.keys[n]) for n in new]
            self._jpegs.update(zip(new, Store("thumbnails").through(keys, shrink), strict=True))
        return [self._jpegs[row] for row in rows]

    def _curves(self, prompts: PromptSet, most: int) -> dict[str, list[tuple[int, float]]]:
        """Top-1 with only the first questions, and with only the first answers to each."""
        sentences = [entry.counted() for entry in prompts.classes]
        if prompts.rule or any(s.weight != 1 for own in sentences for s in own):
            return {}
        numbers, places = zip(*map(_by_question, sentences), strict=True)
        axes = {"questions": numbers, "sentences": places}
        counts = {axis: _some_counts(max(map(max, at)) + 1) for axis, at in axes.items()}
        points = [(axis, n) for axis, some in counts.items() if len(some) > 1 for n in some]
        if not points:
            return {}
        sums = np.empty((len(points), len(sentences), self.vectors.shape[1]), np.float32)
        for c, own in enumerate(sentences):
            used = np.array([np.array(axes[axis][c]) < n for axis, n in points], np.float32)
            sums[:, c] = used @ self.table[(sentence.text for sentence in own)]

        def accuracies() -> list[float]:
            rows = np.random.default_rng(0).permutation(len(self.images))[:most]
            vectors, labels = self.vectors[rows], self.images.labels[rows]
            scored = (in_chunks(MeanScorer(means), vectors) for means in sums)
            right = (sum((s.argmax(1) == labels[at]).sum() for at, s in own) for own in scored)
            return [count / len(rows) for count in right]

        # Some image vectors stand for the model and the decoder.
        inputs = content_key(sums.tobytes() + self.vectors[::64].tobytes()).hex()
        shares = remembered(["curves", inputs, self.images.digest, most], accuracies)
        curves: dict[str, list[tuple[int, float]]] = {}
        for (axis, n), share in zip(points, shares, strict=True):
            curves.setdefault(axis, []).append((n, share))
        return curves

    def _mapped(self, prompts: PromptSet, predictions: Array) -> list[tuple[int, str, str | None]]:
        """Some sentences of each class or, of many classes, of those that changed most."""
        labels, count = self.images.labels, len(self.classes)
        gains = (predictions == labels).astype(int) - (self.standard == labels)
        change = np.abs(np.bincount(labels, gains, count))
        each = int(np.clip(_MAPPED_SENTENCES // count, *_MAPPED_A_CLASS))
        mapped = []
        for c in np.argsort(-change, kind="stable")[: _MAPPED_SENTENCES // each].tolist():
            own = prompts.classes[c].counted()
            mapped += [(c, s.text, s.question) for s in own[:: -(-len(own) // each)]]
        return mapped

    def write(
        self, path: Path, prompts: PromptSet, predictions: Array, bank_file: str | None
    ) -> None:
        most = min(CURVE_IMAGES, _CURVE_SCORES // len(self.classes))
        notes = Notes(classes=self.classes, bank_file=bank_file, curve_images=most)
        if not prompts.bank:
            notes.mapped = self._mapped(prompts, predictions)
        elif prompts.name == prompts.bank_name and not prompts.fitted:
            notes.curves = self._curves(prompts, most)
            notes.mapped = self._mapped(prompts, predictions)
        texts = [text for _, text, _ in notes.mapped]
        rows = self._pictured(predictions) if self.thumbnails else []
        jpegs = self._shrunk(rows)
        with files.replacing(path) as file:
            np.savez(
                file,
                notes=np.frombuffer(notes.model_dump_json().encode(), np.uint8),
                labels=self.images.labels.astype(np.int32),
                predictions=predictions,
                image_means=self._image_means,
                sentence_vectors=_coarse(self.table[texts]) if texts else np.empty((0, 0)),
                pictured=np.array(rows, np.int32),
                jpeg_sizes=np.array([len(jpeg) for jpeg in jpegs], np.int32),
                jpegs=np.frombuffer(b"".join(jpegs), np.uint8),
            )


def _coarse(vectors: Array) -> Array:
    """Their directions, in a byte a value: enough for a map."""
    largest = np.abs(vectors).max(1, keepdims=True)
    return np.asarray(np.rint(vectors * (127 / np.maximum(largest, 1e-12))), np.int8)


@dataclass
class Details:
    notes: Notes
    labels: Array
    predictions: Array
    _arrays: dict[str, Array]

    def vectors(self, name: str) -> Vectors:
        """`image_means`, one a class, or `sentence_vectors`, one for each of `notes.mapped`."""
        return unit(self._arrays[name].astype(np.float32))

    def thumbnails(self, standard: Array | None) -> dict[int, str]:
        """JPEGs in base64, by image. Those of cupl 0.1 are placed by the standard's predictions."""
        if "pictured" in self._arrays:
            jpegs = np.split(self._arrays["jpegs"], self._arrays["jpeg_sizes"].cumsum())
            rows = self._arrays["pictured"].tolist()
            return {n: base64.b64encode(j.data).decode() for n, j in zip(rows, jpegs, strict=False)}
        if standard is None:
            return {}
        waiting: dict[int, list[str]] = {}
        for example in self.notes.examples:
            waiting.setdefault(2 * example.label + example.fixed, []).append(example.jpeg)
        changed = zip(*_changed(self.labels, self.predictions, standard), strict=True)
        return {int(row): waiting[group].pop(0) for row, group in changed if waiting.get(group)}


def read_details(path: Path) -> Details:
    try:
        with np.load(path) as stored:
            arrays = dict(stored)
        notes = Notes.model_validate_json(arrays.pop("notes").tobytes())
        return Details(notes, arrays["labels"], arrays["predictions"], arrays)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise CuplError(f"{path} is damaged: run `cupl eval` again") from None
