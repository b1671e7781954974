"""Images to unit vectors, by the fastest path that is exact for the tower."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cupl_plugin.datasets.dataset import Opener
from cupl_plugin.encode import open_clip_models
from cupl_plugin.encode.fast.blocks import Blocks
from cupl_plugin.encode.fast.probe import Half, Path, autocast, confirmed, unit, within_memory
from cupl_plugin.encode.fast.tuned import Tuned
from cupl_plugin.encode.pixels import Batch, Pixels
from cupl_plugin.encode.workers import MOST_WORKERS, Workers, even_count, workers_for
from cupl_plugin.kernels import Linear

# On a CPU, a batch that stays in the processor's cache.
_CPU_VALUES = 1600 * 768
_CPU_IMAGES = 4, 16
_GPU_IMAGES = 256


class ClassTokenOnly:
    """A vision transformer whose last block computes the class token alone."""

    def __init__(self, tower: Any, half: Half) -> None:
        self.tower, self.blocks = tower, Blocks(tower.transformer, half)
        weight = tower.conv1.weight.permute(0, 2, 3, 1).flatten(1)
        self.embed = Linear(weight.to(self.blocks.dtype), None)

    def _tokens(self, pixels: Tensor) -> Tensor:
        tower, (tall, wide) = self.tower, self.tower.conv1.kernel_size
        patches = pixels.unfold(2, tall, tall).unfold(3, wide, wide).permute(0, 2, 3, 4, 5, 1)
        x = self.embed(patches.flatten(3).flatten(1, 2)).float()
        x = torch.cat([tower.class_embedding.expand(len(x), 1, -1), x], 1)
        tokens: Tensor = tower.ln_pre(x.add_(tower.positional_embedding))
        return tokens

    def __call__(self, pixels: Tensor) -> Tensor:
        x = self._tokens(pixels)
        count, length, width = x.shape

        def attend(qkv: Tensor) -> Tensor:
            query, key, value = qkv.unflatten(0, (count, length)).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(query, key, value)
            return mixed.transpose(1, 2).reshape(-1, width)

        class_tokens = torch.arange(count, device=x.device) * length
        pooled = self.blocks(x.reshape(-1, width), attend, class_tokens)
        vectors: Tensor = self.tower.ln_post(pooled) @ self.tower.proj
        return vectors


class ImageEncoder:
    """May be used from several threads at once."""

    @torch.inference_mode()
    def __init__(self, model: Any, transform: Any, device: torch.device, half: Half) -> None:
        self.model, self.device, self.half = model, device, half
        self.pixels = Pixels(transform, device)
        side = model.visual.image_size
        shape = (2, *((side, side) if isinstance(side, int) else side), 3)
        noise = torch.from_numpy(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
        probe, self.size = self.pixels.normalised(noise), _CPU_IMAGES[0]
        candidates: list[Callable[[], Path]] = [
            lambda: Tuned(model.encode_image, model, probe[:1], half)
        ]
        if tower := open_clip_models.class_token_tower(model):
            candidates.insert(0, lambda: ClassTokenOnly(tower, half))
            self.size = int(
                np.clip(_CPU_VALUES // tower.positional_embedding.numel(), *_CPU_IMAGES)
            )
        if device.type != "cpu":
            self.size = _GPU_IMAGES
        with autocast(device, half):
            self.path = confirmed(candidates, self._plain, probe, not half)

    def _plain(self, floats: Tensor) -> Tensor:
        vectors: Tensor = self.model.encode_image(floats.contiguous())
        return vectors

    def encode(
        self, openers: Sequence[Opener], batch_size: int | None, threads: int | None
    ) -> Iterator[Batch]:
        size, total = batch_size or self.size, len(openers)
        count = even_count(total, size)
        cuts = [range(total * n // count, total * (n + 1) // count) for n in range(count)]

        @torch.inference_mode()
        def encoded(batch: Batch) -> Batch:
            nonlocal size
            if not batch.rows:
                return batch
            with autocast(self.device, self.half):
                vectors, size = within_memory(
                    lambda piece: self.path(self.pixels.normalised(piece)), batch.data, size
                )
            return batch._replace(data=unit(vectors).cpu())

        on_cpu = self.device.type == "cpu"
        side_by_side = workers_for(count) if on_cpu and count > 1 else 0
        if threads is None:
            threads = side_by_side or min(os.cpu_count() or 1, MOST_WORKERS)
        with Workers(threads if total > 1 else 0) as workers:
            batches = self.pixels.batches(openers, cuts, workers)
            if side_by_side:
                yield from workers.map(encoded, batches, 2 * side_by_side)
            else:
                yield from map(encoded, batches)
