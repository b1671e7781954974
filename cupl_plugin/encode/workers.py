"""Threads that share out the cores. They need no shared memory, as processes would.

On a CPU, a batch for each core beats all cores on each batch: no core waits for another at the
end of an operation, and decoding, tokenising and cache writes fill no turn of their own.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

import torch

MOST_WORKERS = 16  # More would queue for Python's lock, and each holds a batch in memory.
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_changing_default = threading.Lock()


def workers_for(pieces: int) -> int:
    """As many as can each have a piece of work and a like share of torch's cores."""
    cores = torch.get_num_threads()
    return min(cores // math.ceil(cores / MOST_WORKERS), pieces)


def even_count(total: int, most: int) -> int:
    """How many pieces of `most` or less to cut `total` into, so that the workers end together."""
    needed = math.ceil(total / most)
    workers = max(workers_for(needed), 1)
    return min(math.ceil(needed / workers) * workers, total)


def _limit_this_thread(cores: int) -> None:
    if not torch.backends.openmp.is_available():
        return  # All threads then share one pool of torch's.
    with _changing_default:
        default = torch.get_num_threads()
        torch.set_num_threads(cores)
        # That also set the default of every new thread, which another thread must put back.
        restoring = threading.Thread(target=torch.set_num_threads, args=[default])
        restoring.start()
        restoring.join()


class Workers:
    """With a `count` of 0, the caller's own thread does the work."""

    def __init__(self, count: int) -> None:
        self.count = count
        share = max(torch.get_num_threads() // max(count, 1), 1)
        self._pool = ThreadPoolExecutor(count or 1, "cupl-worker", _limit_this_thread, (share,))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def map(
        self, work: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int
    ) -> Iterator[_Result]:
        """The results in order, with `ahead` more under way while the caller has one."""
        if not self.count:
            yield from map(work, items)
            return
        started: deque[Future[_Result]] = deque()
        for item in items:
            started.append(self._pool.submit(work, item))
            if len(started) > ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
