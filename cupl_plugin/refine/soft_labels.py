"""A guess at each image's class, from the class vectors and from how the images cluster."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

CLIP_SCALE = 100
_NEIGHBOURS, _NEIGHBOUR_SHARE = 8, 0.4
_ROUNDS, _SINKHORN_ROUNDS = 5, 15
_CAUTIOUS_PULL, _BOLD_PULL = 4, 22  # The say of an image's likeness to the rest of a class.
_EVEN_WITHIN = 0.2  # In nats from equal sizes. CLIP's own bias makes even classes look this uneven.


class SoftLabels(NamedTuple):
    shares: Tensor  # (images, classes)
    evenness: float  # 1 if the classes look equally common, falling to 0 as they look less so.


def _whitened(images: Tensor) -> Tensor:
    """Damps the few directions, such as style and lighting, in which all images vary most."""
    centred = images - images.mean(0)
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(images))
    spread = (variances.clamp(min=0) + variances.mean() + 1e-12).sqrt()
    return functional.normalize(centred @ (axes / spread), dim=1)


def _equalising_bias(logits: Tensor) -> Tensor:
    """Sinkhorn's scaling: what to add to each class so that all are equally common."""
    odds = logits.softmax(1)
    boost = torch.ones(odds.shape[1])
    for _ in range(_SINKHORN_ROUNDS):
        sizes = boost * ((1 / (odds @ boost)) @ odds) * (odds.shape[1] / len(odds))
        boost /= sizes + 1e-6
        boost = (boost / boost.max()).clamp(min=1e-20)
    return boost.log()


class _Guesser:
    def __init__(self, images: Tensor, classes: Tensor) -> None:
        self.text_logits = CLIP_SCALE * images @ classes.T
        self.points = _whitened(images)
        count = min(_NEIGHBOURS + 1, len(images))
        nearest = torch.cat(
            [(p @ self.points.T).topk(count).indices for p in self.points.split(1024)]
        )
        self.neighbours = nearest[:, 1:] if count > 1 else nearest

    def _settled(self, logits: Tensor, balance: float) -> Tensor:
        if balance:
            logits = logits + balance * _equalising_bias(logits)
        shares = logits.softmax(1)
        return shares.lerp_(functional.embedding_bag(self.neighbours, shares), _NEIGHBOUR_SHARE)

    def _likeness(self, shares: Tensor) -> Tensor:
        """Each image's cosine to each class's mean without it, so that it cannot confirm itself."""
        sums = shares.T @ self.points
        products = (self.points @ sums.T).sub_(shares)
        squares = (2 * products).add_(shares).mul_(shares).neg_().add_(sums.square().sum(1))
        return products.div_(squares.clamp_(min=0).add_(1).sqrt_())

    def guess(self, pull: float, balance: float = 0, prior: float = 0) -> Tensor:
        shares = self._settled(self.text_logits, balance)
        for _ in range(_ROUNDS):
            logits = self._likeness(shares).mul_(pull).add_(self.text_logits)
            shares = self._settled(logits.add_(prior * shares.sum(0).log1p()), balance)
        return shares


def soft_labels(images: Tensor, classes: Tensor, balanced: bool) -> SoftLabels:
    """Trusting clusters and evening out class sizes gains most, and ruins a skewed dataset.

    So a cautious guess, which lets common classes grow, decides how far to go.
    """
    guesser = _Guesser(images, classes)
    if balanced:
        return SoftLabels(guesser.guess(_BOLD_PULL, balance=1), 1)
    cautious = guesser.guess(_CAUTIOUS_PULL, prior=0.5)
    sizes = cautious.mean(0)
    skew = torch.xlogy(sizes, sizes * len(sizes)).sum()
    evenness = float(torch.exp(-((skew / _EVEN_WITHIN) ** 2)))
    return SoftLabels(cautious.lerp_(guesser.guess(_BOLD_PULL, balance=0.5), evenness), evenness)
