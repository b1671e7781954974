"""Linear layers and convolutions on the fastest kernel that torch has for the device."""

import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Activation = Literal["none", "gelu", "gelu_tanh", "relu", "swish"]
# oneDNN's name and variant for each, and the same in torch, which may overwrite its input.
_ACTIVATIONS: dict[str, tuple[str, str, Callable[[Tensor], Tensor]]] = {
    "none": ("none", "", lambda x: x),
    "gelu": ("gelu", "none", lambda x: torch.ops.aten.gelu_(x)),
    "gelu_tanh": ("gelu", "tanh", lambda x: torch.ops.aten.gelu_(x, approximate="tanh")),
    "relu": ("relu", "", torch.relu_),
    "swish": ("swish", "", lambda x: functional.silu(x, inplace=True)),
}
_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FEW_ROWS = 64  # As for one image in ViT-B/32.
_NO_OPERATOR = (AttributeError, RuntimeError, TypeError)  # They are private: any torch may differ.


def _onednn_takes(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or not _X86 or not torch.backends.mkldnn.is_available():
        return False
    if weight.dtype == torch.bfloat16:
        with suppress(*_NO_OPERATOR):
            return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return weight.dtype == torch.float32


def has_onednn(weight: Tensor, few_rows: bool = False) -> bool:
    """Whether oneDNN is the better kernel for products with `weight`.

    torch sends fp32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses
    it everywhere, but without it wins only on few rows, where MKL's packing of the weights on
    every call tells. A rule decides, not a race, so that runs repeat.
    """
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return _onednn_takes(weight) and (wide or few_rows or weight.dtype == torch.bfloat16)


class Linear(nn.Module):
    """`activation(scale * (x @ weight.T + bias))`, for inference only."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        activation: Activation = "none",
        scale: float = 1,
        few_rows: bool = False,
    ) -> None:
        super().__init__()
        self.fused, self.variant, self.activation = _ACTIVATIONS[activation]
        self.weight, self.scale, self.packed = weight.detach(), scale, False
        self.bias = None if bias is None else bias.detach()
        self._for_few: Callable[[], Linear] | None = None  # A packed copy, made when first needed.
        if has_onednn(weight, few_rows):
            with suppress(*_NO_OPERATOR):
                self._pack()
        elif has_onednn(weight, True):
            self._for_few = cache(partial(Linear, self.weight, self.bias, activation, scale, True))

    def _pack(self) -> None:
        weight, bias = self.weight.contiguous(), self.bias
        if self.scale != 1:
            weight, bias = weight * self.scale, None if bias is None else bias * self.scale
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
        self._onednn(weight[:1], packed, bias)
        self.weight, self.bias, self.packed = packed, bias, True

    def _onednn(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(
            x.contiguous(), weight, bias, self.fused, [], self.variant
        )
        return result

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        if self.packed:
            return self._onednn(x, self.weight, self.bias)
        if self._for_few and x.numel() <= _FEW_ROWS * x.shape[-1]:
            return self._for_few().forward(x)
        if self.scale != 1 and self.bias is not None and x.ndim == 2:
            product = torch.addmm(self.bias, x, self.weight.T, beta=self.scale, alpha=self.scale)
            return self.activation(product)
        product = functional.linear(x, self.weight, self.bias)
        return self.activation(product if self.scale == 1 else product.mul_(self.scale))


class StoredInHalf(nn.Module):
    """A linear layer that multiplies in fp32, and reads half the bytes. See `for_few_rows`."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
        self.weight = weight.new_empty(0)  # Some models ask it for their type.
        self.forward(weight[:1])

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = torch.ops.quantized.linear_dynamic_fp16(x, self.packed)
        return result


def _fits_in_half(weight: Tensor) -> bool:
    """Whether fp16 moves no weight by more than fp32 may round the largest."""
    moved = weight.half().float().sub_(weight).abs_().max()
    return bool(moved <= torch.finfo(torch.float32).eps * weight.abs().max())


def for_few_rows(layer: nn.Linear) -> nn.Module:
    """The best kernel where reading the weights takes longer than the arithmetic, as in an LLM.

    Most checkpoints hold 16 bits a weight, so widening them only as they are read loses nothing.
    """
    weight, bias = layer.weight, layer.bias
    if not has_onednn(weight, True):
        return layer
    if weight.dtype == torch.float32 and _fits_in_half(weight):
        with suppress(*_NO_OPERATOR):
            return StoredInHalf(weight, bias)
    return Linear(weight, bias, few_rows=True)


class Convolution:
    """`activation(conv2d(x, ...))` with the channels last, for inference only."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, activation: Activation, like: Tensor, **grid: Any
    ) -> None:
        """`grid` holds stride, padding, dilation and groups; `like` is a typical input."""
        self.fused, self.variant, self.activation = _ACTIVATIONS[activation]
        self.weight, self.bias = weight.contiguous(memory_format=torch.channels_last), bias
        self.grid, self.packed = grid, None
        self.order = [grid[name] for name in ("padding", "stride", "dilation", "groups")]
        if _onednn_takes(weight):
            with suppress(*_NO_OPERATOR):
                reorder = torch.ops.mkldnn._reorder_convolution_weight
                self.packed = reorder(self.weight, *self.order, list(like.shape))
            try:
                self(like[:1])
            except _NO_OPERATOR:
                self.packed = None

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype).contiguous(memory_format=torch.channels_last)
        if self.packed is None:
            return self.activation(functional.conv2d(x, self.weight, self.bias, **self.grid))
        result: Tensor = torch.ops.mkldnn._convolution_pointwise(
            x, self.packed, self.bias, *self.order, self.fused, [], self.variant
        )
        return result


def convolution(
    weight: Tensor, bias: Tensor | None, activation: Activation, like: Tensor, **grid: Any
) -> Callable[[Tensor], Tensor]:
    """A `Convolution`; or a `Linear`, if it only mixes the channels of each pixel.

    oneDNN wants such weights in another layout for each batch size, and repacks them on every call.
    """
    plain = grid["stride"] in (1, (1, 1)) and grid["padding"] in (0, (0, 0)) and grid["groups"] == 1
    if not plain or weight.shape[2:] != (1, 1):
        return Convolution(weight, bias, activation, like, **grid)
    mix = Linear(weight.flatten(1), bias, activation)
    return lambda x: mix(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
