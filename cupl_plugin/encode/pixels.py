"""Images to the stock transform's pixels."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import UnidentifiedImageError
from PIL.Image import Image
from torch import Tensor
from torchvision.transforms import CenterCrop, Compose, Normalize

from cupl_plugin.datasets.dataset import Opener
from cupl_plugin.encode.workers import Workers
from prompt_bank import CuplError

_MAX_ASPECT = 100  # The stock resize enlarges all of a thin image before it crops the middle.
_IMAGES_A_TASK = 8
_QUOTED_PATH = re.compile(r""":? ?(['"])([A-Za-z]:)?[/\\].*\1""")


class Batch(NamedTuple):
    rows: list[int]
    data: Tensor  # Bytes of shape (N, H, W, 3) before encoding, vectors after.
    failures: list[tuple[int, str]]


def _middle(image: Image) -> Image:
    """Without the ends that lie far outside a centre crop."""
    longest = _MAX_ASPECT * min(image.size)
    left, top = (max(side - longest, 0) // 2 for side in image.size)
    box = (left, top, image.width - left, image.height - top)
    return image.crop(box) if left or top else image


def _why(error: Exception) -> str:
    """Without the file's path, since results keep this text."""
    if isinstance(error, UnidentifiedImageError):
        return "cannot identify image file"
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return _QUOTED_PATH.sub("", text)


class Pixels:
    def __init__(self, transform: Any, device: torch.device) -> None:
        steps = getattr(transform, "transforms", [None])
        if not isinstance(steps[-1], Normalize):
            raise CuplError("this model takes images of varying size, which cupl does not support")
        crops = any(isinstance(step, CenterCrop) for step in steps)
        # The last two steps make floats and normalise them.
        self.resize = Compose([*[_middle] * crops, *steps[:-2]])
        self.mean, self.std = (
            torch.tensor(values, device=device).expand(3)
            for values in (steps[-1].mean, steps[-1].std)
        )

    def normalised(self, pixels: Tensor) -> Tensor:
        """The stock transform's arithmetic, step for step, so that the floats are equal."""
        floats, width = pixels.to(self.mean.device).flatten(2).float(), pixels.shape[2]
        floats.div_(255).sub_(self.mean.repeat(width)).div_(self.std.repeat(width))
        return floats.view(pixels.shape).permute(0, 3, 1, 2)

    def _read(self, openers: Sequence[Opener], rows: range) -> list[NDArray[np.uint8] | str]:
        """The pixels of each, or why there are none."""
        found: list[NDArray[np.uint8] | str] = []
        for row in rows:
            try:
                found.append(np.asarray(self.resize(openers[row]())))
            except Exception as error:  # Decoders raise many kinds.
                found.append(_why(error))
        return found

    def batches(
        self, openers: Sequence[Opener], cuts: Sequence[range], workers: Workers
    ) -> Iterator[Batch]:
        """A batch for each of `cuts`, which follow one another. Workers decode a little ahead."""
        # Small tasks keep the reads nearly in order, which a Parquet file needs.
        size, rows = max(map(len, cuts), default=1), range(len(openers))
        step = min(max(size // (workers.count or 1), 1), _IMAGES_A_TASK)
        tasks = (rows[n : n + step] for n in rows[::step])
        ahead = 2 * (size // step + workers.count)
        found = chain.from_iterable(workers.map(partial(self._read, openers), tasks, ahead))
        return (_batch(cut, list(islice(found, len(cut)))) for cut in cuts)


def _batch(rows: range, found: list[NDArray[np.uint8] | str]) -> Batch:
    pairs = list(zip(rows, found, strict=True))
    good = {row: pixels for row, pixels in pairs if not isinstance(pixels, str)}
    data = torch.from_numpy(np.stack(list(good.values()))) if good else torch.empty(0)
    return Batch(list(good), data, [(row, why) for row, why in pairs if isinstance(why, str)])
