"""The cache folder, and the stores in it whose content can be computed again."""

import hashlib
import json
import logging
import os
import re
import secrets
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import platformdirs

_KEYS_PER_QUERY = 500
_CLOCK_TICK_NS = 2 * 10**9  # The coarsest file system clock in use.
STORES = ("banks", "files", "images", "notes", "sentences", "thumbnails")
_SIDE_FILES = ("", "-journal", "-wal", "-shm")  # SQLite's own.
_DOWNLOAD = re.compile(r"[0-9a-f]{32}(\.(tar|txt|parquet))?|\.[0-9a-f]{12}\.partial")
_NOT_DAMAGE = (
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PERM),
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN),
)
# A damaged schema is quoted in the error, which then may not decode; a damaged size is huge.
_TROUBLE = (sqlite3.Error, OSError, UnicodeDecodeError, MemoryError)


def cache_dir() -> Path:
    return Path(
        os.environ.get("CUPL_CACHE_DIR") or platformdirs.user_cache_dir("cupl")
    ).expanduser()


def replies_path() -> Path:
    return cache_dir() / "replies.sqlite"


def derived_dir() -> Path:
    """What can be computed again lies here; paid replies do not."""
    return cache_dir() / "derived"


def download_path(key: bytes, suffix: str) -> Path:
    """For a .tar, .txt or .parquet file that `clear` may delete. `key` is from `key_of`."""
    return derived_dir() / "downloads" / f"{key.hex()}{suffix}"


def key_of(*parts: object) -> bytes:
    return content_key(json.dumps(parts, sort_keys=True).encode())


def content_key(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("cupl").warning(message)


def _crc(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _database_files(path: Path) -> list[Path]:
    return [path.with_name(path.name + ending) for ending in _SIDE_FILES]


class Store:
    """Bytes by key. A damaged entry is a miss, and a full disk costs only the caching."""

    def __init__(self, name: str, folder: Path | None = None) -> None:
        self.path = (folder or derived_dir()) / f"{name}.sqlite"

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path, timeout=120)
        try:
            database.executescript(
                "PRAGMA page_size=16384; PRAGMA synchronous=OFF;"
                "CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB, crc INTEGER)"
            )
        except _TROUBLE:
            database.close()
            raise
        return database

    def _recover(self, error: Exception) -> bool:
        """Whether the file was damaged, and has been removed."""
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if not isinstance(error, OSError) and code not in _NOT_DAMAGE:
            with suppress(OSError):
                for path in _database_files(self.path):
                    path.unlink(missing_ok=True)
                return True
        _warn_once(f"going on without the cache {self.path}: {error}")
        return False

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
                    sound = {k: v for k, v, crc in rows if k and v and _crc(k, v) == crc}
                    yield from ((start + n, sound[k]) for n, k in enumerate(some) if k in sound)
        except _TROUBLE as error:
            self._recover(error)

    def _insert(self, rows: list[tuple[bytes, bytes, int]]) -> None:
        with closing(self._connect()) as database, database:
            # Not executemany, which waits for Python's lock after each row.
            for start in range(0, len(rows), _KEYS_PER_QUERY):
                some = rows[start : start + _KEYS_PER_QUERY]
                query = f"REPLACE INTO entries VALUES {','.join(['(?,?,?)'] * len(some))}"
                database.execute(query, list(chain.from_iterable(some)))

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        rows = [(key, value, _crc(key, value)) for key, value in entries]
        for _attempt in range(2 if rows else 0):
            try:
                return self._insert(rows)
            except _TROUBLE as error:
                if not self._recover(error):
                    return

    def through(
        self, keys: Sequence[bytes], compute: Callable[[int], bytes], per_task: int = 1
    ) -> list[bytes]:
        """A value for each key; `compute` makes the missing ones from their positions."""
        values = dict(self.get(keys))
        missing = [n for n in range(len(keys)) if n not in values]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for start in range(0, len(missing), _KEYS_PER_QUERY):
                some = missing[start : start + _KEYS_PER_QUERY]
                tasks = [some[n : n + per_task] for n in range(0, len(some), per_task)]
                made = pool.map(lambda task: list(map(compute, task)), tasks)
                values.update(zip(some, chain.from_iterable(made), strict=True))
                self.put((keys[n], values[n]) for n in some)
        return [values[n] for n in range(len(keys))]


def ledger() -> Store:
    """Hashes of the files that cupl wrote. They cannot be computed again, so `clear` keeps them."""
    return Store("written", cache_dir())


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

    stamps = [content_key(stamp(path).encode()) for path in paths]
    # Many files are small ones, for each of which a task would cost as much as its hash.
    return Store("files").through(stamps, read, per_task=25 if len(paths) > _KEYS_PER_QUERY else 1)


def _is_foreign(path: Path) -> bool:
    """Whether a file with a store's name is a sound database of something else."""
    address = f"{path.absolute().as_uri()}?immutable=1"
    with suppress(*_TROUBLE), closing(sqlite3.connect(address, uri=True)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return bool(set(tables) - {("entries",)})
    return False


def _own_files() -> dict[str, list[Path]]:
    """By part, and by exact name: the folder may be one that holds a user's files too."""
    parts = {"replies": _database_files(replies_path())}
    for name in STORES:
        if (path := Store(name).path).is_file() and not _is_foreign(path):
            parts[name] = _database_files(path)
    downloads = (derived_dir() / "downloads").glob("*")
    parts["downloads"] = [path for path in downloads if _DOWNLOAD.fullmatch(path.name)]
    return {name: [path for path in paths if path.is_file()] for name, paths in parts.items()}


def info() -> dict[str, Any]:
    """Where the cache is, and the bytes that each part takes."""
    parts = {name: paths for name, paths in _own_files().items() if paths or name == "replies"}
    sizes = {name: sum(path.stat().st_size for path in paths) for name, paths in parts.items()}
    return {"folder": str(cache_dir()), "bytes": sizes}


def clear(replies: bool = False) -> None:
    """Delete what can be computed again. Paid replies go only when asked for by name."""
    for name, paths in _own_files().items():
        for path in paths if replies or name != "replies" else ():
            path.unlink(missing_ok=True)
    for folder in (derived_dir() / "downloads", derived_dir()):
        with suppress(OSError):  # It is absent, or holds something else.
            folder.rmdir()
