"""What a fit stores beside its vectors: its temperature, and where its images lie."""

import math

import numpy as np

from cupl_plugin.classifier.fits import pack
from cupl_plugin.classifier.rules import unit
from cupl_plugin.encode.encoder import Vectors
from cupl_plugin.refine.examples import UNLABELLED, Numbers
from cupl_plugin.refine.guess import to_shares
from cupl_plugin.refine.method import Fitted, Fitter
from cupl_plugin.refine.validation import HeldOut
from prompt_bank.bank import Familiar

_ODDS_GAINED = 2  # What a full step toward the guesses does to the odds of being right.
_LABELS_TO_BELIEVE = 20  # This many have half the say.
_SCALE_RANGE, _HALVINGS = (0.3, 2.5), 14
_SAMPLED = 3000
_OWN_FLAGGED = 0.025
_LEAST_IMAGES, _LEAST_A_CLASS, _LEAST_CLASSES_SEEN = 50, 3, 0.9


def _log_odds(share: float) -> float:
    return math.log((share + 1e-3) / (1 - share + 1e-3))


def _confidence(cosines: Vectors, scale: float) -> float:
    return _log_odds(float(to_shares(scale * cosines).max(1).mean()))


def fitted_scale(fitter: Fitter, fitted: Fitted, held: HeldOut | None) -> float:
    """The scale at which the mean probability is the accuracy to be expected.

    That is the parent's own mean probability, raised by what the fit gained: as much as usual, or
    as much as the labels show. A fit is too sure of the guesses that it learned from.
    """
    start, gain = fitter.start, math.log(_ODDS_GAINED) * math.sqrt(fitted.step)
    if held:
        count, before = len(held.tested), held.parent_cosines[held.tested]
        accuracy = (count * held.accuracy(held.cosines) + 0.5) / (count + 1)
        shown = _log_odds(accuracy) - _confidence(before, start.scale)
        gain += (shown - gain) * count / (count + _LABELS_TO_BELIEVE)
    elif not gain:
        return start.scale
    rows = slice(None, None, 1 + len(fitter.images) // _SAMPLED)
    images = fitter.images[rows]
    cosines = held.cosines[rows] if held and not fitter.has_pool else images @ fitted.vectors.T
    wanted = _confidence(images @ start.parent.T, start.scale) + gain
    low, high = (start.scale * bound for bound in _SCALE_RANGE)
    for _ in range(_HALVINGS):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if _confidence(cosines, middle) < wanted else (low, middle)
    return round(low, 2)


def familiar(images: Vectors, labels: Numbers, vectors: Vectors) -> Familiar | None:
    """None where the images are too few to stand for all the classes."""
    if len(images) < max(_LEAST_IMAGES, _LEAST_A_CLASS * len(vectors)):
        return None
    classes = np.where(labels == UNLABELLED, (images @ vectors.T).argmax(1), labels)
    seen, owners = np.unique(classes, return_inverse=True)
    if len(seen) < _LEAST_CLASSES_SEEN * len(vectors):
        return None
    sums = np.zeros((len(seen), images.shape[1]), np.float32)
    np.add.at(sums, owners, images)
    cosines = images @ unit(sums).T
    # An image is measured against its centre without itself, as a later one will be.
    cosines[np.arange(len(images)), owners] = (images * unit(sums[owners] - images)).sum(1)
    threshold = float(np.quantile(cosines.max(1), _OWN_FLAGGED, method="weibull"))
    centres = [pack(centre) for centre in unit(sums)]
    return Familiar(centres=centres, threshold=round(min(threshold, 0.99), 4))


def joined(ours: Familiar | None, earlier: Familiar | None) -> Familiar | None:
    if not (ours and earlier):
        return ours or earlier
    threshold = min(ours.threshold, earlier.threshold)
    return Familiar(centres=earlier.centres + ours.centres, threshold=threshold)
