"""Linear layers on the fastest kernel that torch has for the device."""

import platform
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Activation = Literal["none", "gelu", "swish"]
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "gelu": functional.gelu,
    "swish": functional.silu,
}
_X86 = platform.machine().lower() in ("x86_64", "amd64")


def has_onednn(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or not _X86 or not torch.backends.mkldnn.is_available():
        return False
    if weight.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return weight.dtype == torch.float32


class Linear(nn.Module):
    """For inference only.

    torch sends fp32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN,
    which torch also ships, uses it everywhere, packs the weights once and fuses the activation.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, activation: Activation = "none"
    ) -> None:
        super().__init__()
        self.activation = activation
        self.packed = has_onednn(weight)
        self.bias = None if bias is None else bias.detach()
        self.weight = weight.detach()
        if self.packed:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), 256)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor
        x = x.to(self.weight.dtype)
        if self.packed:
            variant = "none" if self.activation == "gelu" else ""  # erf, not tanh
            result = torch.ops.mkldnn._linear_pointwise(
                x.contiguous(), self.weight, self.bias, self.activation, [], variant
            )
        else:
            product = functional.linear(x, self.weight, self.bias)
            result = _ACTIVATIONS[self.activation](product)
        return result
