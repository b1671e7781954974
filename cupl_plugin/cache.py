"""The cache folder, and the stores in it whose content can be computed again."""

import hashlib
import json
import logging
import os
import secrets
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

_KEYS_PER_QUERY = 500
_CLOCK_TICK_NS = 2 * 10**9  # The coarsest file system clock in use.


def cache_dir() -> Path:
    return Path(
        os.environ.get("CUPL_CACHE_DIR") or platformdirs.user_cache_dir("cupl")
    ).expanduser()


def replies_path() -> Path:
    return cache_dir() / "replies.sqlite"


def derived_dir() -> Path:
    """Everything that `clear` may delete lies here; paid replies do not."""
    return cache_dir() / "derived"


def key_of(*parts: object) -> bytes:
    return content_key(json.dumps(parts, sort_keys=True).encode())


def content_key(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("cupl").warning(message)


class Store:
    """Bytes by key. A damaged entry is a miss, and a full disk costs only the caching."""

    def __init__(self, name: str) -> None:
        self.path = derived_dir() / f"{name}.sqlite"

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, timeout=120)
        database.executescript(
            "PRAGMA page_size=16384; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB, crc INTEGER)"
        )
        return database

    def _recover(self, error: Exception) -> None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            self.path.unlink(missing_ok=True)
        else:
            _warn_once(f"going on without the cache {self.path}: {error}")

    def get(self, keys: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
        """The position and value of each key that is stored."""
        try:
            with closing(self._connect()) as database:
                for start in range(0, len(keys), _KEYS_PER_QUERY):
                    some = keys[start : start + _KEYS_PER_QUERY]
                    query = (
                        "SELECT CAST(key AS BLOB), CAST(value AS BLOB), crc FROM entries "
                        f"WHERE key IN ({','.join('?' * len(some))})"
                    )
                    rows = database.execute(query, some).fetchall()
                    sound = {
                        k: v for k, v, crc in rows if v and zlib.crc32(v, zlib.crc32(k)) == crc
                    }
                    yield from ((start + n, sound[k]) for n, k in enumerate(some) if k in sound)
        except (sqlite3.Error, OSError) as error:
            self._recover(error)

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        rows = [(key, value, zlib.crc32(value, zlib.crc32(key))) for key, value in entries]
        if not rows:
            return
        try:
            with closing(self._connect()) as database, database:
                database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
        except (sqlite3.Error, OSError) as error:
            self._recover(error)

    def through(self, keys: Sequence[bytes], compute: Callable[[int], bytes]) -> list[bytes]:
        """A value for each key; `compute` makes the missing ones from their positions."""
        values = dict(self.get(keys))
        missing = [n for n in range(len(keys)) if n not in values]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for start in range(0, len(missing), _KEYS_PER_QUERY):
                some = missing[start : start + _KEYS_PER_QUERY]
                values.update(zip(some, pool.map(compute, some), strict=True))
                self.put((keys[n], values[n]) for n in some)
        return [values[n] for n in range(len(keys))]


def remembered(
    key: object, compute: Callable[[], Any], still_true: Callable[[Any], bool] = lambda _: True
) -> Any:
    """`compute`'s JSON value, kept between runs."""
    store, hashed = Store("notes"), key_of(key)
    for _, stored in list(store.get([hashed])):
        if still_true(value := json.loads(stored)):
            return value
    encoded = json.dumps(compute()).encode()
    store.put([(hashed, encoded)])
    return json.loads(encoded)


def stamp(path: str | Path) -> str:
    """Changes whenever the file does: no program can set the change time back."""
    try:
        status = os.stat(path)
    except OSError:
        return "absent"
    if time.time_ns() - status.st_ctime_ns < _CLOCK_TICK_NS:
        return secrets.token_hex(8)  # It could change again within the same tick.
    fields = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return f"{os.path.abspath(path)!a}{fields}"


def files_under(folder: str | Path) -> list[str]:
    """Every file below `folder`, in order, without hidden ones."""
    found: list[str] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = sorted(
            name
            for name in folders
            # A link to a parent would loop.
            if not is_hidden(name) and not real.is_relative_to(Path(parent, name).resolve())
        )
        found += [os.path.join(parent, name) for name in sorted(names) if not is_hidden(name)]
    return found


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")


def file_keys(paths: Sequence[str]) -> list[bytes]:
    """A hash of each file's content, read again only when the file has changed."""

    def read(n: int) -> bytes:
        try:
            with open(paths[n], "rb") as file:
                return hashlib.file_digest(file, "sha256").digest()[:16]
        except OSError:
            return b""  # Whoever needs the content reports it by name.

    return Store("files").through([content_key(stamp(path).encode()) for path in paths], read)


def info() -> dict[str, Any]:
    """Where the cache is, and the bytes that each part takes."""
    parts = {"replies": sum(p.stat().st_size for p in cache_dir().glob("replies.sqlite*"))}
    for path in map(Path, files_under(derived_dir())):
        name = path.relative_to(derived_dir()).parts[0].partition(".")[0]
        parts[name] = parts.get(name, 0) + path.stat().st_size
    return {"folder": str(cache_dir()), "bytes": parts}


def clear(replies: bool = False) -> None:
    """Delete what can be computed again. Paid replies go only when asked for by name."""
    if derived_dir().exists():
        shutil.rmtree(derived_dir())
    for path in cache_dir().glob("replies.sqlite*") if replies else ():
        path.unlink()
