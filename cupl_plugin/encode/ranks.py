"""The processes that `torchrun` started. Without it, there is one."""

import atexit
import os
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "MASTER_ADDR" in os.environ else 1


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def share(total: int, of_rank: int | None = None) -> slice:
    """A rank's part of `total` items. The parts differ by at most one and cover each item once."""
    number = rank() if of_rank is None else of_rank
    return slice(total * number // count(), total * (number + 1) // count())


def _joined() -> Any:
    from torch import distributed

    if not distributed.is_initialized():
        # Only finished vectors travel, so gloo serves GPUs too. A rank with cached work waits long.
        distributed.init_process_group("gloo", timeout=timedelta(days=1))
        atexit.register(distributed.destroy_process_group)
    return distributed


def gather(value: T) -> list[T]:
    if count() == 1:
        return [value]
    values = [value] * count()
    _joined().all_gather_object(values, value)
    return values


def exchange(array: Any) -> None:
    """Fill each other rank's share of `array`, in place."""
    if count() > 1:
        import torch

        for source in range(count()):
            if (part := array[share(len(array), source)]).size:
                _joined().broadcast(torch.from_numpy(part), source)


def take_own_gpu() -> None:
    import torch

    if count() > 1 and torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
