"""Each sentence's share of its class, from text alone or fitted to soft labels."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from cupl_plugin import progress
from cupl_plugin.encode.encoder import SentenceVectors, Vectors
from cupl_plugin.refine.soft_labels import soft_labels
from prompt_bank import BankClass

_TEXT_SHARPNESS, _TEXT_FLOOR = 30, 0.02
_BANK_SHARE, _BANK_SHARE_WITH_IMAGES = 0.5, 0.65
_STEPS, _STEP_SIZE, _FIT_SCALE = 50, 0.2, 90
_START_WEIGHT = 0.15  # How many images a class's starting weights count for.
_MOST_KEPT, _HALF_KEPT_AT = 0.4, 1000  # Of a fit to skewed images, by their number.
_LEAST_PRIOR = 0.2


class Candidates:
    """Each class's own sentences and then its templates, as one flat list."""

    def __init__(
        self, classes: Sequence[BankClass], templates: Sequence[list[str]], table: SentenceVectors
    ) -> None:
        entries = [
            (c, table.rows[text], weight, from_bank)
            for c, (entry, standard) in enumerate(zip(classes, templates, strict=True))
            for text, weight, from_bank in [
                *((sentence.text, sentence.weight, True) for sentence in entry.sentences),
                *((text, 1.0, False) for text in standard),
            ]
        ]
        self.owner, self.rows, weights, self.from_bank = map(
            torch.tensor, zip(*entries, strict=True)
        )
        self.sizes = torch.bincount(self.owner)
        self.table = torch.from_numpy(table.table)
        self.parent = self.shares(weights * self.from_bank)
        self.standard = self.shares((~self.from_bank).float())

    def shares(self, weights: Tensor) -> Tensor:
        totals = torch.zeros(len(self.sizes)).index_add(0, self.owner, weights)
        return weights / totals[self.owner]

    def means(self, shares: Tensor) -> Tensor:
        starts = self.sizes.cumsum(0) - self.sizes
        summed = functional.embedding_bag(
            self.rows, self.table, starts, mode="sum", per_sample_weights=shares
        )
        return summed[:, :-1]

    def vectors(self, shares: Tensor) -> Tensor:
        return functional.normalize(self.means(shares), dim=1)


def from_text(candidates: Candidates, bank_share: float = _BANK_SHARE) -> Tensor:
    """Discount a sentence as far as the standard templates would take it for another class."""
    anchors = candidates.means(candidates.standard)
    centre = anchors.mean(0)
    anchors = functional.normalize(anchors - centre, dim=1)
    belief = []
    for rows, owner in zip(candidates.rows.split(4096), candidates.owner.split(4096), strict=True):
        sentences = functional.normalize(candidates.table[rows, :-1] - centre, dim=1)
        belief.append(
            (_TEXT_SHARPNESS * sentences @ anchors.T).softmax(1).gather(1, owner[:, None])
        )
    own = candidates.shares(candidates.parent * (torch.cat(belief)[:, 0] + _TEXT_FLOOR))
    return candidates.standard.lerp(own, bank_share)


def _claimed(images: Tensor, classes: Tensor, given: Tensor) -> Tensor:
    """The sum of the images that each class claims.

    Less the sum that it should claim, this is the gradient of the cross-entropy, which so needs
    no matrix of all images by all classes.
    """
    total = torch.zeros_like(classes)
    for some in images.split(1024):
        total.addmm_(torch.addmm(given, some, classes.T, alpha=_FIT_SCALE).softmax(1).T, some)
    return total


def from_images(candidates: Candidates, vectors: Vectors, balanced: bool) -> Tensor:
    images = torch.from_numpy(vectors)
    start = from_text(candidates, _BANK_SHARE_WITH_IMAGES).clamp(min=1e-12)
    labels, evenness = soft_labels(images, candidates.vectors(start), balanced)
    # Where the classes look even, what unevenness is left is CLIP's bias. Offering it to the fit
    # as a given keeps it out of the weights.
    given = (_LEAST_PRIOR + (1 - _LEAST_PRIOR) * evenness) * labels.sum(0).log1p()
    wanted = labels.T @ images
    moves = torch.zeros_like(start, requires_grad=True)
    optimiser = torch.optim.Adam([moves], _STEP_SIZE)
    with torch.enable_grad(), progress.bar("Fitting weights", _STEPS) as advance:
        for _ in range(_STEPS):
            shares = candidates.shares(start * moves.exp())
            classes = candidates.vectors(shares)
            slope = _FIT_SCALE * (_claimed(images, classes.detach(), given) - wanted)
            drift = (shares * (shares / start).log()).sum()
            loss = ((classes * slope).sum() + _START_WEIGHT * drift) / len(images)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            advance(1)
    fitted = candidates.shares(start * moves.detach().exp())
    # Skewed images say little about their rare classes, so there the parent keeps most of its say.
    kept = _MOST_KEPT * len(images) / (len(images) + _HALF_KEPT_AT)
    return candidates.parent.lerp(fitted, evenness + (1 - evenness) * kept)


def whole_copies(candidates: Candidates, shares: Tensor) -> list[list[int]]:
    """The shares as whole numbers, which a template file can express exactly by repetition."""
    copies = []
    for own in shares.double().split(candidates.sizes.tolist()):
        total = min(max(200, 2 * len(own)), 10_000)
        # Rounding the running sum keeps small shares from all going one way.
        marks = (own.cumsum(0) * total).round()
        copies.append(marks.diff(prepend=marks.new_zeros(1)).int().tolist())
    return copies
