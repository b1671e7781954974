"""All that one model learns from a set of examples."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from cupl_plugin.classifier.confidence import NearerToUnrelated
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.refine import calibration
from cupl_plugin.refine.examples import UNLABELLED, Encoded
from cupl_plugin.refine.method import Fitted, Fitter
from cupl_plugin.refine.sifting import Sifted, sift
from cupl_plugin.refine.text import Start
from cupl_plugin.refine.validation import HeldOut, cross_validate
from prompt_bank.bank import Familiar

_CLEARLY_UNEVEN, _ENOUGH_A_CLASS = 0.1, 10


class Lesson:
    """The vectors are fitted at once; the rest, when asked for."""

    def __init__(self, start: Start, seen: Encoded, encoder: Encoder, balanced: bool) -> None:
        self.seen, none = seen, np.zeros(len(seen.labels), bool)
        self.sifted = Sifted(none, none, none)
        if (seen.labels == UNLABELLED).any():
            judge = NearerToUnrelated(encoder, start.parent)
            self.sifted = sift(seen.vectors, seen.labels, start.parent, judge)
        self.labels = seen.labels[self.sifted.kept]
        has_pool = bool((self.labels == UNLABELLED).any())
        images = seen.vectors[self.sifted.kept]
        self.fitter = Fitter(start, images, has_pool, balanced, self.sifted.distinct)
        self.fitted = self.fitter.fit(self.labels) if len(none) else Fitted(start.improved, 0)

    @cached_property
    def held_out(self) -> HeldOut | None:
        has_labels = (self.labels != UNLABELLED).any()
        return cross_validate(self.fitter, self.labels) if has_labels else None

    @cached_property
    def scale(self) -> float:
        return calibration.fitted_scale(self.fitter, self.fitted, self.held_out)

    @property
    def familiar(self) -> Familiar | None:
        return calibration.familiar(self.fitter.images, self.labels, self.fitted.vectors)

    def _about_the_pool(self) -> Iterator[str]:
        copies, foreign = int(self.sifted.copies.sum()), int(self.sifted.foreign.sum())
        aside = [f"{copies:,} near-copies"] * bool(copies)
        aside += [f"{foreign:,} images that look like none of the classes"] * bool(foreign)
        if aside:
            yield f"Set aside: {' and '.join(aside)}."
        if not self.fitter.has_pool:
            return
        each = self.fitter.images_a_class
        uneven = each >= _ENOUGH_A_CLASS and self.fitted.skew > _CLEARLY_UNEVEN
        if self.fitter.balanced and uneven:
            yield "The classes look uneven. If they are, --balanced makes the bank worse."
        elif self.fitted.step < 0.3 and each < _ENOUGH_A_CLASS:
            yield f"The unlabelled images count for little: only {each:.1f} a class are distinct."
        elif self.fitted.step < 0.3:
            yield (
                "The unlabelled images count only in part, as the classes look uneven. "
                "Give some --labels, or --balanced if you know that they are even."
            )

    def notes(self, classes: Sequence[str]) -> Iterator[str]:
        yield from self._about_the_pool()
        if self.held_out:
            yield from self.held_out.notes(self.scale, self.seen.names, classes)
