"""Which requests other runs on this machine are making, so that none is paid for twice.

A run holds a lock for as long as its claim stands; the system frees it if the run is killed.
"""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cupl_plugin import progress
from cupl_plugin.cache import cache_dir

_SUFFIX = ".cupl-claim"


def _lock(claim: Path) -> FileLock:
    return FileLock(claim.with_suffix(".lock"))


def _withdraw(claim: Path) -> None:
    claim.unlink(missing_ok=True)
    claim.with_suffix(".lock").unlink(missing_ok=True)


def _standing(folder: Path) -> Iterator[tuple[Path, set[str]]]:
    for claim in folder.glob(f"*{_SUFFIX}"):
        try:
            _lock(claim).acquire(blocking=False).lock.release()
            _withdraw(claim)
        except Timeout:
            yield claim, set(claim.read_text().split())


@contextmanager
def claimed(keys: Iterable[bytes]) -> Iterator[set[bytes]]:
    """The keys that are this run's to ask for. Afterwards, waits for the runs that had the rest."""
    folder = cache_dir() / "claims"
    folder.mkdir(parents=True, exist_ok=True)
    own, mine = folder / f"{secrets.token_hex(8)}{_SUFFIX}", {key.hex() for key in keys}
    turn, held, others = FileLock(folder / "turn.lock"), _lock(own), []
    try:
        with turn:
            for claim, theirs in _standing(folder):
                others += [claim] * bool(mine & theirs)
                mine -= theirs
            held.acquire()
            own.write_text(" ".join(mine))
        yield set(map(bytes.fromhex, mine))
    finally:
        with turn:
            held.release()
            _withdraw(own)
    if others:
        progress.note("Waiting for another run, which is asking the same questions")
    for claim in others:
        with _lock(claim), turn:
            _withdraw(claim)
