"""A transformer's blocks over packed tokens, shared by the text and image towers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from cupl_plugin.encode.fast.probe import Half
from cupl_plugin.encode.open_clip_models import is_quick_gelu
from cupl_plugin.kernels import Linear

_QUICK_GELU_SLOPE = 1.702
Attend = Callable[[Tensor], Tensor]  # (tokens, 3, heads, head size) to (tokens, width)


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
        self.widen = linear(widen.weight, widen.bias, activation=activation, scale=slope)
        self.narrow = linear(narrow.weight, narrow.bias * slope, scale=1 / slope)

    def __call__(self, x: Tensor, attend: Attend, keep: Tensor | None) -> Tensor:
        attended = attend(self.qkv(self.norms[0](x)).unflatten(1, (3, self.heads, -1)))
        if keep is not None:
            x, attended = x[keep], attended[keep]
        x += self.mix(attended)
        x += self.narrow(self.widen(self.norms[1](x)))
        return x


class Blocks:
    def __init__(self, transformer: Any, half: Half) -> None:
        self.dtype = half or next(transformer.parameters()).dtype
        self.blocks = [_Block(block, self.dtype) for block in transformer.resblocks]

    def __call__(self, x: Tensor, attend: Attend, keep: Tensor) -> Tensor:
        """The output at the rows `keep`; the last block works on no others. Overwrites `x`."""
        for block in self.blocks:
            x = block(x, attend, keep if block is self.blocks[-1] else None)
        return x
