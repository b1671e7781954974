"""Images to unit vectors: decoded in workers, moved as bytes, normalised on the device."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import Compose, Normalize

from cupl_plugin.datasets.dataset import Opener
from cupl_plugin.encode import open_clip_models
from cupl_plugin.encode.fast.blocks import Blocks, Half, autocast, confirmed, unit, within_memory
from prompt_bank import CuplError

_CPU_TOKENS = 1600  # A batch that stays in the processor's cache.


class Batch(NamedTuple):
    rows: list[int]
    data: Tensor  # Bytes of shape (N, H, W, 3) before encoding, vectors after.
    failures: list[tuple[int, str]]


class _Batches(Dataset[Batch]):
    def __init__(self, openers: Sequence[Opener], resize: Any, size: int) -> None:
        self.openers, self.resize, self.size = openers, resize, size

    def __len__(self) -> int:
        return -(-len(self.openers) // self.size)

    def __getitem__(self, number: int) -> Batch:
        rows, pixels, failures = [], [], []
        for row in range(number * self.size, min((number + 1) * self.size, len(self.openers))):
            try:
                pixels.append(np.asarray(self.resize(self.openers[row]())))
                rows.append(row)
            except Exception as error:  # Decoders raise many kinds.
                failures.append((row, str(error) or type(error).__name__))
        return Batch(rows, torch.from_numpy(np.array(pixels, np.uint8)), failures)


def _as_it_is(batch: Any) -> Any:
    return batch


class ClassTokenOnly:
    """A vision transformer whose last block computes the class token alone."""

    def __init__(self, tower: Any, half: Half) -> None:
        self.tower, self.blocks = tower, Blocks(tower.transformer, half)

    def __call__(self, pixels: Tensor) -> Tensor:
        x = self.tower._embeds(pixels)
        count, length, width = x.shape

        def attend(qkv: Tensor) -> Tensor:
            query, key, value = qkv.unflatten(0, (count, length)).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(query, key, value)
            return mixed.transpose(1, 2).reshape(-1, width)

        class_tokens = torch.arange(count, device=x.device) * length
        pooled = self.blocks(x.float().reshape(-1, width), attend, class_tokens)
        vectors: Tensor = self.tower.ln_post(pooled) @ self.tower.proj
        return vectors


class ImageEncoder:
    @torch.inference_mode()
    def __init__(self, model: Any, transform: Any, device: torch.device, half: Half) -> None:
        steps = getattr(transform, "transforms", [None])
        if not isinstance(steps[-1], Normalize):
            raise CuplError("this model takes images of varying size, which cupl does not support")
        self.device, self.half = device, half
        self.resize = Compose(steps[:-2])  # The last two steps make floats and normalise them.
        self.mean, self.std = (
            torch.tensor(values, device=device).view(3, 1, 1)
            for values in (steps[-1].mean, steps[-1].std)
        )
        tower = open_clip_models.class_token_tower(model)
        tokens = len(tower.positional_embedding) if tower else 100
        self.size = 256 if device.type == "cuda" else max(4, _CPU_TOKENS // tokens)
        side = model.visual.image_size
        shape = (2, *((side, side) if isinstance(side, int) else side), 3)
        noise = torch.from_numpy(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
        fast = tower and ClassTokenOnly(tower, half)
        with autocast(device, half):
            self.path = confirmed(fast, model.encode_image, self.normalised(noise), not half)

    def normalised(self, pixels: Tensor) -> Tensor:
        """The stock transform's arithmetic, step for step, so that the floats are equal."""
        floats = pixels.to(self.device).permute(0, 3, 1, 2).contiguous().float()
        return floats.div_(255).sub_(self.mean).div_(self.std)

    def _on_device(self, loader: DataLoader[Batch]) -> Iterator[Batch]:
        if self.device.type != "cuda":
            yield from loader
            return
        copier, worker = torch.cuda.Stream(), torch.cuda.current_stream()
        for batch in loader:
            with torch.cuda.stream(copier):
                pixels = batch.data.to(self.device, non_blocking=True)
            worker.wait_stream(copier)
            pixels.record_stream(worker)
            yield batch._replace(data=pixels)

    @torch.inference_mode()
    def _encode(self, pixels: Tensor) -> Tensor:
        with autocast(self.device, self.half):
            vectors, self.size = within_memory(
                lambda piece: self.path(self.normalised(piece)), pixels, self.size
            )
        return unit(vectors)

    def encode(
        self, openers: Sequence[Opener], batch_size: int | None, workers: int | None
    ) -> Iterator[Batch]:
        self.size = batch_size or self.size
        batches, on_gpu = _Batches(openers, self.resize, self.size), self.device.type == "cuda"
        if workers is None:
            cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
            # On a small CPU a worker would only take a core away from the model.
            workers = min(cores if on_gpu else cores // 8, 16, len(batches) - 1)
        loader = DataLoader(
            batches, None, num_workers=max(workers, 0), collate_fn=_as_it_is, pin_memory=on_gpu
        )
        waiting = None
        for batch in self._on_device(loader):
            # The next copy is under way before this waits for the last result.
            done = waiting and waiting._replace(data=waiting.data.cpu())
            waiting = batch._replace(data=self._encode(batch.data)) if batch.rows else batch
            if done:
                yield done
        if waiting:
            yield waiting._replace(data=waiting.data.cpu())
