"""What the report needs, kept at evaluation time so that it needs no model and no dataset."""

import base64
import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from cupl_plugin.cache import Store, content_key
from cupl_plugin.classifier.prompt_sets import PromptSet
from cupl_plugin.classifier.rules import MeanScorer, in_chunks, unit
from cupl_plugin.datasets import Images
from cupl_plugin.encode.encoder import SentenceVectors, Vectors
from prompt_bank import CuplError, Sentence, files
from prompt_bank.bank import Record

Array = NDArray[Any]
CURVE_IMAGES = 10_000
_THUMBNAIL_SIDE = 64
_MAPPED_CLASSES, _MAPPED_SENTENCES = 6, 40


class Example(Record):
    label: int
    fixed: bool  # Or else broken.
    wrong: int  # The wrong one of the two answers.
    jpeg: str


class Notes(Record):
    classes: list[str]
    examples: list[Example] = []
    curves: dict[str, list[tuple[int, float]]] = {}
    mapped: list[tuple[int, str, str | None]] = []  # The class, text and question of a sentence.
    bank_file: str | None = None


def _thumbnails(images: Images, rows: Sequence[int]) -> list[str]:
    def shrink(n: int) -> bytes:
        image, data = images.openers[rows[n]](), io.BytesIO()
        side = min(_THUMBNAIL_SIDE, *image.size)
        ImageOps.fit(image, (side, side)).save(data, "jpeg", quality=70, optimize=True)
        return data.getvalue()

    keys = [content_key(images.decoder.encode() + images.keys[row]) for row in rows]
    return [base64.b64encode(jpeg).decode() for jpeg in Store("thumbnails").through(keys, shrink)]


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

    @cached_property
    def _image_means(self) -> Vectors:
        order = np.argsort(self.images.labels, kind="stable")
        bounds = np.searchsorted(self.images.labels[order], np.arange(1, len(self.classes)))
        return unit(np.stack([self.vectors[rows].sum(0) for rows in np.split(order, bounds)]))

    def _examples(self, predictions: Array) -> list[Example]:
        labels, most = self.images.labels, 4 if len(self.classes) <= 200 else 2
        chosen: dict[tuple[int, bool], list[int]] = {}
        for row in np.flatnonzero((predictions == labels) != (self.standard == labels)).tolist():
            chosen.setdefault((labels[row], predictions[row] == labels[row]), []).append(row)
        rows = [row for some in chosen.values() for row in some[:most]]
        return [
            Example(
                label=labels[row],
                fixed=(fixed := bool(predictions[row] == labels[row])),
                wrong=(self.standard if fixed else predictions)[row],
                jpeg=jpeg,
            )
            for row, jpeg in zip(rows, _thumbnails(self.images, rows), strict=True)
        ]

    def _curves(self, prompts: PromptSet) -> dict[str, list[tuple[int, float]]]:
        """Top-1 with only the first questions, and with only the first answers to each."""
        sentences = [entry.counted() for entry in prompts.classes]
        if prompts.rule or any(s.weight != 1 for own in sentences for s in own):
            return {}
        numbers, places = zip(*map(_by_question, sentences), strict=True)
        axes = {"questions": numbers, "sentences": places}
        points = [
            (axis, n) for axis, at in axes.items() for n in _some_counts(max(map(max, at)) + 1)
        ]
        sums = np.empty((len(points), len(sentences), self.vectors.shape[1]), np.float32)
        for c, own in enumerate(sentences):
            used = np.array([np.array(axes[axis][c]) < n for axis, n in points], np.float32)
            sums[:, c] = used @ self.table[(sentence.text for sentence in own)]
        rows = np.random.default_rng(0).permutation(len(self.images))[:CURVE_IMAGES]
        vectors, labels = self.vectors[rows], self.images.labels[rows]
        curves: dict[str, list[tuple[int, float]]] = {}
        for (axis, n), means in zip(points, sums, strict=True):
            chunks = in_chunks(MeanScorer(means), vectors)
            right = sum(int((scores.argmax(1) == labels[at]).sum()) for at, scores in chunks)
            curves.setdefault(axis, []).append((n, right / len(rows)))
        return {axis: curve for axis, curve in curves.items() if len(curve) > 1}

    def _mapped(self, prompts: PromptSet, predictions: Array) -> list[tuple[int, str, str | None]]:
        """Some sentences of the classes that changed most."""
        labels = self.images.labels
        gains = (predictions == labels).astype(int) - (self.standard == labels)
        change = np.abs(np.bincount(labels, gains, len(self.classes)))
        mapped = []
        for c in np.argsort(-change, kind="stable")[:_MAPPED_CLASSES].tolist():
            own = prompts.classes[c].counted()
            mapped += [(c, s.text, s.question) for s in own[:: -(-len(own) // _MAPPED_SENTENCES)]]
        return mapped

    def write(
        self,
        path: Path,
        prompts: PromptSet,
        predictions: Array,
        bank_file: str | None,
    ) -> None:
        notes = Notes(classes=self.classes, bank_file=bank_file)
        if self.thumbnails:
            notes.examples = self._examples(predictions)
        if prompts.name == prompts.bank_name:
            notes.curves, notes.mapped = self._curves(prompts), self._mapped(prompts, predictions)
        with files.replacing(path) as file:
            np.savez(
                file,
                notes=np.frombuffer(notes.model_dump_json().encode(), np.uint8),
                labels=self.images.labels.astype(np.int32),
                predictions=predictions,
                image_means=self._image_means.astype(np.float16),
                sentence_vectors=self.table[(text for _, text, _ in notes.mapped)].astype(
                    np.float16
                ),
            )


def read_details(path: Path) -> tuple[Notes, dict[str, Array]]:
    try:
        with np.load(path) as stored:
            arrays = dict(stored)
        return Notes.model_validate_json(arrays.pop("notes").tobytes()), arrays
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise CuplError(f"cannot read {path} ({error}): run `cupl eval` again") from None
