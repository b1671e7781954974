"""Class vectors from sentences alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cupl_plugin.classifier.confidence import plain_scale
from cupl_plugin.classifier.rules import mean_vector, unit
from cupl_plugin.datasets.dataset import filled
from cupl_plugin.encode.encoder import Encoder, Vectors
from prompt_bank import BankClass

_BANK_SHARE = 0.7
_DAMPED_FROM, _CLOSE_GAP = 80, 0.11


class Start(NamedTuple):
    """What is known before any image is seen."""

    parent: Vectors  # The unit vector that the parent has for each class.
    improved: Vectors
    sharpness: float  # The model's own scale, from cosines to logits.
    scale: float  # The scale that makes the parent's probabilities true.


def _damped(vectors: Vectors, scatter: Vectors) -> Vectors:
    """Damps the directions in which a class's own sentences disagree, as they carry style."""
    if len(vectors) < 2 or np.trace(scatter) < 1e-6:
        return vectors
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    # Classes that are far apart differ in those directions too.
    limit = _DAMPED_FROM * max(1, float(1 - cosines.max(1).mean()) / _CLOSE_GAP) ** 2
    spread = np.eye(len(scatter)) + scatter * (len(scatter) / np.trace(scatter) / limit)
    centre = vectors.mean(0)
    return unit(np.linalg.solve(spread, (vectors - centre).T).T + centre)


def from_text(classes: Sequence[BankClass], templates: Sequence[str], encoder: Encoder) -> Start:
    standard = [filled(templates, entry.name) for entry in classes]
    texts = [sentence.text for entry in classes for sentence in entry.counted()]
    table = encoder.sentences([*texts, *(text for own in standard for text in own)])
    means = np.stack([mean_vector(entry.counted(), table) for entry in classes])
    scatter = np.zeros((means.shape[1],) * 2, np.float32)
    for entry, mean in zip(classes, means, strict=True):
        offsets = table[(sentence.text for sentence in entry.counted())] - mean
        scatter += offsets.T @ offsets
    plain = unit(np.stack([table[own].mean(0) for own in standard]))
    mixed = unit(_BANK_SHARE * unit(means) + (1 - _BANK_SHARE) * plain)
    parent, sharpness = unit(means), encoder.logit_scale
    return Start(parent, _damped(mixed, scatter), sharpness, plain_scale(parent, sharpness))
