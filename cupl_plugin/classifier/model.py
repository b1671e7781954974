"""`Classifier`: a bank, a model and a scoring rule."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cupl_plugin.classifier import confidence, fits, prompt_sets
from cupl_plugin.classifier.choice import ClassesLike, TemplatesLike, chosen_row
from cupl_plugin.classifier.prompt_sets import PromptSet
from cupl_plugin.classifier.rules import in_chunks
from cupl_plugin.datasets import catalogue
from cupl_plugin.datasets.pictures import opener_of
from cupl_plugin.encode.encoder import Encoder, SentenceVectors, Vectors
from cupl_plugin.settings import ClipSpec, DatasetSpec, RowSpec
from prompt_bank import Bank, CuplError, files, load

Status = Literal["sure", "doubtful", "unknown"]
STATUSES: tuple[Status, ...] = ("sure", "doubtful", "unknown")
_IMAGES_AT_ONCE = 256


@dataclass(frozen=True)
class Prediction:
    label: str  # Always the best class, whatever the status.
    probability: float
    status: Status
    top: list[tuple[str, float]]  # Labels with their probabilities, the best first.


class Ranking(NamedTuple):
    """One image's best classes, by their numbers."""

    order: NDArray[Any]
    scores: Vectors
    probabilities: Vectors
    status: Status


def _one_by_one(images: Any) -> Iterator[Any]:
    if hasattr(images, "ndim"):
        return iter(images if images.ndim in (1, 4) else [images])
    single = isinstance(images, str | bytes | bytearray | os.PathLike) or hasattr(images, "read")
    return iter(images if isinstance(images, Iterable) and not single else [images])


class Classifier:
    """Make one with `load` or `from_classes`. Several threads may call it at once."""

    def __init__(
        self,
        prompts: PromptSet,
        encoder: Encoder,
        table: SentenceVectors | None = None,
        min_probability: float = RowSpec.min_probability,
    ) -> None:
        if not 0 <= min_probability <= 1:
            raise CuplError(f"min_probability must lie from 0 to 1, unlike {min_probability}")
        bank = prompts.bank
        number = fits.fit_number(bank, encoder.identity) if bank else None
        self.prompts, self.encoder, self.min_probability = prompts, encoder, min_probability
        self.fit = bank.fits[number] if bank and number is not None else None
        self.classes = [entry.name for entry in prompts.classes]
        self.rule = prompt_sets.scorer_of(
            prompts, number, table or encoder.sentences(prompts.scored_texts())
        )

    @classmethod
    def of(
        cls, prompts: PromptSet, clip: ClipSpec, row: RowSpec = RowSpec(), language: str = "en"
    ) -> Self:
        """With the bank's own model, unless `clip` names one. Nothing loads before it is needed."""
        if bank := prompts.bank:
            clip = fits.model_for([bank], clip)
            language = catalogue.language_of(bank) if language == "en" else language
        return cls(prompts, Encoder(clip, language), min_probability=row.min_probability)

    @classmethod
    def load(
        cls,
        bank: Bank | files.AnyPath | None,
        classes: ClassesLike | None = None,
        *,
        templates: TemplatesLike = None,
        language: str = "en",
        clip: ClipSpec = ClipSpec(),
        **settings: Any,
    ) -> Self:
        """A bank's classifier, for all its classes or for some, with its model loaded.

        `settings` are those of `RowSpec` and `ClipSpec`, such as `with_standard` and `model`.
        """
        row = RowSpec(**{key: settings.pop(key) for key in vars(RowSpec()) if key in settings})
        loaded = bank if isinstance(bank, Bank | None) else load(bank)
        prompts = chosen_row(loaded, classes, row, DatasetSpec(language=language), None, templates)
        classifier = cls.of(prompts, replace(clip, **settings), row, language)
        classifier.encoder.load()
        # Worked out here, so that a first request is as quick as any, and writes no cache entry.
        _ = classifier.scale, classifier.is_unknown
        return classifier

    @classmethod
    def from_classes(cls, classes: ClassesLike, **settings: Any) -> Self:
        """The standard templates' classifier for some names, or a class file: no bank, no LLM."""
        return cls.load(None, classes, **settings)

    @cached_property
    def scale(self) -> float:
        """Scores times this are logits."""
        if self.fit:
            return self.fit.scale
        return (
            confidence.plain_scale(self.rule.vectors, self.encoder.logit_scale) / self.rule.length
        )

    @cached_property
    def is_unknown(self) -> confidence.Judge:
        if self.fit and self.fit.familiar:
            return confidence.FarFromCentres(self.fit.familiar)
        return confidence.NearerToUnrelated(self.encoder, self.rule.vectors)

    def scored(self, vectors: Vectors) -> Iterator[tuple[slice, Vectors, Vectors]]:
        """The scores and probabilities of image vectors, some rows at a time."""
        for rows, scores in in_chunks(self.rule, vectors):
            yield rows, scores, confidence.softmax(self.scale * scores)

    def ranked(self, vectors: Vectors, top: int) -> Iterator[Ranking]:
        for rows, scores, probabilities in self.scored(vectors):
            orders = np.argsort(-scores, axis=1, kind="stable")[:, :top]
            unknown = self.is_unknown(vectors[rows])
            for n, order in enumerate(orders):
                sure = probabilities[n, order[0]] >= self.min_probability
                status: Status = "unknown" if unknown[n] else "sure" if sure else "doubtful"
                yield Ranking(order, scores[n, order], probabilities[n, order], status)

    def _vectors(self, images: Any) -> Iterator[Vectors]:
        waiting, done = _one_by_one(images), 0
        while some := list(islice(waiting, _IMAGES_AT_ONCE)):
            vectors, failures = self.encoder.embed([opener_of(image) for image in some])
            for position, why in failures:
                named = isinstance(some[position], str | os.PathLike)
                which = some[position] if named else f"image {done + position}"
                raise CuplError(f"cannot read {which}: {why}")
            done += len(some)
            yield vectors

    def predict(self, images: Any, top: int = 5) -> list[Prediction]:
        """A prediction each, for a PIL image, path, bytes or array, or an iterable of them."""
        if top < 1:
            raise CuplError(f"top must be 1 or more, unlike {top}")
        predictions = []
        for vectors in self._vectors(images):
            for found in self.ranked(vectors, top):
                labels = [self.classes[number] for number in found.order]
                best = list(zip(labels, found.probabilities.tolist(), strict=True))
                predictions.append(Prediction(*best[0], found.status, best))
        return predictions

    def probabilities(self, images: Any) -> Vectors:
        """A row for each image and a column for each of `classes`."""
        parts = [part for vectors in self._vectors(images) for _, _, part in self.scored(vectors)]
        return np.concatenate([np.empty((0, len(self.classes)), np.float32), *parts])
