"""The processes that share a job: those that `torchrun` started, or one alone."""

import atexit
import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, TypeVar

T = TypeVar("T")


def _joined() -> Any:
    from torch import distributed

    if not distributed.is_initialized():
        # Only finished vectors travel, so gloo serves GPUs too. A rank with cached work waits long.
        distributed.init_process_group("gloo", timeout=timedelta(days=1))
        atexit.register(distributed.destroy_process_group)
    return distributed


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    local_rank: int | None = None  # Among the `local_count` ranks on this machine.
    local_count: int = 1

    @classmethod
    def from_environment(cls) -> Self:
        """For a program's entry point. A library call shares its work only when told to."""
        found = os.environ
        if "MASTER_ADDR" not in found or "RANK" not in found or int(found.get("WORLD_SIZE", 1)) < 2:
            return cls()
        local = int(found.get("LOCAL_RANK", 0)), int(found.get("LOCAL_WORLD_SIZE", 1))
        return cls(int(found["RANK"]), int(found["WORLD_SIZE"]), *local)

    def share(self, total: int, of_rank: int | None = None) -> slice:
        """A rank's part of `total` items. The parts differ by at most one and cover each once."""
        number = self.rank if of_rank is None else of_rank
        return slice(total * number // self.count, total * (number + 1) // self.count)

    def gather(self, value: T) -> list[T]:
        values = [value] * self.count
        if self.count > 1:
            _joined().all_gather_object(values, value)
        return values

    def exchange(self, array: Any) -> None:
        """Fill each other rank's share of `array`, in place."""
        if self.count > 1:
            import torch

            for source in range(self.count):
                if (part := array[self.share(len(array), source)]).size:
                    _joined().broadcast(torch.from_numpy(part), source)


ALONE = Ranks()
