"""A transformer's blocks over packed tokens, shared by the text and image towers."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from cupl_plugin.encode.open_clip_models import is_quick_gelu
from cupl_plugin.kernels import Linear

_QUICK_GELU_SLOPE = 1.702
Attend = Callable[[Tensor], Tensor]  # (tokens, 3, heads, head size) to (tokens, width)
Path = Callable[[Tensor], Tensor]
Half = torch.dtype | None  # The 16-bit type to multiply in; None keeps the model's own.
HALF: dict[str, Half] = {"fp32": None, "fp16": torch.float16, "bf16": torch.bfloat16}


class _Block:
    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        def linear(weight: Tensor, bias: Tensor, **options: Any) -> Linear:
            return Linear(weight.to(dtype), bias.to(dtype), **options)

        attention, widen, narrow = block.attn, block.mlp.c_fc, block.mlp.c_proj
        self.norms = block.ln_1, block.ln_2
        self.heads: int = attention.num_heads
        self.qkv = linear(attention.in_proj_weight, attention.in_proj_bias)
        self.mix = linear(attention.out_proj.weight, attention.out_proj.bias)
        # x·sigmoid(ax) = swish(ax)/a, and swish fuses with the product.
        quick = is_quick_gelu(block.mlp.gelu)
        slope = _QUICK_GELU_SLOPE if quick else 1
        activation = "swish" if quick else "gelu"
        self.widen = linear(widen.weight * slope, widen.bias * slope, activation=activation)
        self.narrow = linear(narrow.weight / slope, narrow.bias)

    def __call__(self, x: Tensor, attend: Attend, keep: Tensor | None) -> Tensor:
        attended = attend(self.qkv(self.norms[0](x)).unflatten(1, (3, self.heads, -1)))
        if keep is not None:
            x, attended = x[keep], attended[keep]
        x += self.mix(attended)
        x += self.narrow(self.widen(self.norms[1](x)))
        return x


class Blocks:
    def __init__(self, transformer: Any, half: Half) -> None:
        dtype = half or next(transformer.parameters()).dtype
        self.blocks = [_Block(block, dtype) for block in transformer.resblocks]

    def __call__(self, x: Tensor, attend: Attend, keep: Tensor) -> Tensor:
        """The output at the rows `keep`; the last block works on no others. Overwrites `x`."""
        for block in self.blocks:
            x = block(x, attend, keep if block is self.blocks[-1] else None)
        return x


def autocast(device: torch.device, half: Half) -> torch.autocast:
    return torch.autocast(device.type, half, enabled=half is not None)


def unit(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors.float(), dim=-1)


def confirmed(fast: Path | None, plain: Path, probe: Tensor, exact: bool) -> Path:
    """`fast` if it gives the model's own answer on `probe`, or else `plain`."""
    if fast is None:
        return plain
    if torch.allclose(unit(fast(probe)), unit(plain(probe)), rtol=0, atol=1e-5 if exact else 1e-2):
        return fast
    logging.getLogger("cupl").warning("this model's tower is not as it looks: taking the slow path")
    return plain


def within_memory(path: Path, batch: Tensor, size: int) -> tuple[Tensor, int]:
    """Run `path` in pieces of `size`, halved until they fit. Also returns the size that did."""
    while True:
        try:
            return torch.cat([path(piece) for piece in batch.split(size)]), size
        except torch.OutOfMemoryError:
            size = min(size, len(batch)) // 2
            if not size:
                raise
        torch.cuda.empty_cache()
