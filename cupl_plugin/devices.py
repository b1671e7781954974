"""Where a model runs."""

import ctypes
import os
import re
from typing import TYPE_CHECKING

from prompt_bank import CuplError

if TYPE_CHECKING:
    import torch


def chosen(name: str | None = None, local_rank: int | None = None) -> "torch.device":
    """The named device, or the best present. Each rank on a machine takes its own GPU."""
    import torch

    present = {"cuda": torch.cuda.device_count(), "mps": torch.mps.device_count(), "cpu": 1}
    wanted = name.strip().lower() if name else next(kind for kind in present if present[kind])
    if not re.fullmatch(r"cpu|mps|cuda(:[0-9]{1,4})?", wanted):
        raise CuplError(f"--device {name!r} is not cpu, cuda, cuda:N or mps")
    kind, _, number = wanted.partition(":")
    if int(number or 0) >= present[kind]:
        names = ["cpu", *(f"cuda:{n}" for n in range(present["cuda"])), *["mps"] * present["mps"]]
        raise CuplError(f"there is no device {wanted} here; torch finds {', '.join(names)}")
    if kind != "cuda":
        return torch.device(kind)
    if number:
        return torch.device(kind, int(number))
    own = torch.cuda.current_device() if local_rank is None else local_rank % present[kind]
    return torch.device(kind, own)


def is_cuda(name: str | None) -> bool:
    """Whether `chosen` gives a CUDA device. Without a driver, that needs no torch."""
    if name == "cpu":
        return False
    if not name:
        try:
            ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
        except OSError:
            return False
    return chosen(name).type == "cuda"


def check(device: "torch.device") -> None:
    """Refuse a device that cannot do a tower's arithmetic, or that gets it wrong."""
    import torch
    from torch.nn import functional

    def answer(x: torch.Tensor) -> torch.Tensor:
        x = functional.layer_norm(functional.conv2d(x, x[..., :3, :3], padding=1), [16])
        return functional.gelu(functional.scaled_dot_product_attention(x, x, x) @ x / 16).cpu()

    if device.type == "cpu":
        return
    probe = torch.randn(4, 4, 16, 16, generator=torch.Generator().manual_seed(0))
    try:
        if torch.allclose(answer(probe.to(device)), answer(probe), rtol=0, atol=0.05):
            return
        cause = "its answer differs from the CPU's"
    except (RuntimeError, AssertionError) as error:  # The latter from a torch built without it.
        cause = " ".join(str(error).split())[:200]
    raise CuplError(f"the device {device} fails the probe ({cause}): try --device cpu")
