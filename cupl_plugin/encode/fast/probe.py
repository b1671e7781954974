"""How a path through a tower is chosen and run: only if it gives the model's own answer."""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from prompt_bank import CuplError

Path = Callable[[Tensor], Tensor]
_Fast = TypeVar("_Fast", bound=Path)
_Plain = TypeVar("_Plain", bound=Path)
Half = torch.dtype | None  # The 16-bit type to multiply in; None keeps the model's own.
HALF: dict[str, Half] = {"fp32": None, "fp16": torch.float16, "bf16": torch.bfloat16}


def autocast(device: torch.device, half: Half) -> torch.autocast:
    return torch.autocast(device.type, half, enabled=half is not None)


def unit(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors.float(), dim=-1)


def confirmed(
    candidates: Iterable[Callable[[], _Fast]], plain: _Plain, probe: Tensor, exact: bool
) -> _Fast | _Plain:
    """The first of `candidates` that, once built, agrees with `plain` on `probe`; or `plain`."""
    try:
        expected = unit(plain(probe))
    except RuntimeError as error:
        raise CuplError(f"the model fails its probe on this device: {error}") from None
    # A GPU may round the plain path's convolutions to TF32.
    tolerance = 1e-2 if not exact else 1e-5 if expected.device.type == "cpu" else 1e-3
    cause = "it gives another answer"
    for build in candidates:
        try:
            path = build()
            if torch.allclose(unit(path(probe)), expected, rtol=0, atol=tolerance):
                return path
        except Exception as error:  # A tower or a torch that we do not know can fail in any way.
            cause = " ".join(str(error).split())[:200]
    message = "the fast path fails its probe on %s (%s): taking the plain one"
    logging.getLogger("cupl").warning(message, expected.device, cause)
    return plain


def within_memory(path: Path, batch: Tensor, size: int) -> tuple[Tensor, int]:
    """Run `path` in pieces of `size`, halved until they fit. Also returns the size that did."""
    while True:
        try:
            return torch.cat([path(piece) for piece in batch.split(size)]), size
        except torch.OutOfMemoryError:
            size = min(size, len(batch)) // 2
            if not size:
                raise CuplError("the model does not fit the device: try --device cpu") from None
        torch.cuda.empty_cache()
