"""Images to the stock transform's pixels, decoded in threads: they need no shared memory."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import UnidentifiedImageError
from PIL.Image import Image
from torch import Tensor
from torchvision.transforms import CenterCrop, Compose, Normalize

from cupl_plugin.datasets.dataset import Opener
from prompt_bank import CuplError

_MAX_ASPECT = 100  # The stock resize enlarges all of a thin image before it crops the middle.
_IMAGES_A_TASK = 8
_IMAGES_A_THREAD = 32  # In one turn.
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
        self, openers: Sequence[Opener], size: int, threads: int, overlap: bool
    ) -> Iterator[Batch]:
        """With `overlap`, threads decode while the caller works on the last batch.

        Without it the two take turns, each on every core. That is faster on a CPU, where a model's
        threads wait for each other, and one that shares its core holds up all.
        """
        waiting = deque(range(len(openers))[n : n + size] for n in range(0, len(openers), size))
        if not threads or len(openers) == 1:
            yield from (_batch(rows, self._read(openers, rows)) for rows in waiting)
            return
        started: deque[tuple[range, list[Future[Any]]]] = deque()
        at_once = max(_IMAGES_A_THREAD * threads // size, 1) + 2 * overlap
        step = min(max(size // (4 * threads), 1), _IMAGES_A_TASK)
        pool = ThreadPoolExecutor(threads, "cupl-decode")
        try:
            while waiting or started:
                if overlap or not started:
                    while waiting and len(started) < at_once:
                        rows = waiting.popleft()
                        parts = (rows[n : n + step] for n in range(0, len(rows), step))
                        started.append((rows, [pool.submit(self._read, openers, p) for p in parts]))
                if not overlap:
                    wait([task for _, tasks in started for task in tasks])
                rows, tasks = started.popleft()
                yield _batch(rows, [found for task in tasks for found in task.result()])
        finally:
            pool.shutdown(cancel_futures=True)


def _batch(rows: range, found: list[NDArray[np.uint8] | str]) -> Batch:
    pairs = list(zip(rows, found, strict=True))
    good = {row: pixels for row, pixels in pairs if not isinstance(pixels, str)}
    data = torch.from_numpy(np.stack(list(good.values()))) if good else torch.empty(0)
    return Batch(list(good), data, [(row, why) for row, why in pairs if isinstance(why, str)])
