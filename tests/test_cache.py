"""The cache forgets what has changed, survives damage, and deletes only its own files."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers import cupl

from cupl_plugin import cache
from cupl_plugin.cache import Store, key_of

KEYS = [key_of(n) for n in range(1200)]
ENTRIES = [(key, key * 8) for key in KEYS]
USERS_FILES = [
    *("derived/features.parquet", "derived/images.sqlite.bak", "derived/mine.sqlite"),
    *("derived/downloads/holiday.tar", "derived/images/0.png", "derived/.hidden"),
    *("replies.sqlite.bak", "replies.sqlite-old", "notes.txt"),
]


@pytest.fixture
def aged(monkeypatch):
    """Or else every file is too young for the cache to take its word."""
    monkeypatch.setattr(cache, "_CLOCK_TICK_NS", 0)


def write(path, content=b"mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def left():
    folder = cache.cache_dir()
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def fill():
    for name in cache.STORES:
        Store(name).put(ENTRIES[:1])
    write(cache.download_path(key_of("a shard"), ".tar"), b"shard")
    write(cache.derived_dir() / "downloads" / ".0123456789ab.partial", b"cut")
    for name in ("replies.sqlite", "replies.sqlite-wal"):
        write(cache.cache_dir() / name, b"paid")


def test_clear_and_info_know_only_what_cupl_wrote():
    fill()
    before = json.loads(cupl("cache info --json"))["bytes"]
    assert (before["replies"], before["downloads"]) == (8, 8)
    assert set(before) == {"replies", "downloads", *cache.STORES}
    for name in USERS_FILES:
        write(cache.cache_dir() / name)
    assert json.loads(cupl("cache info --json"))["bytes"] == before
    cupl("cache clear")
    assert left() == {*USERS_FILES, "replies.sqlite", "replies.sqlite-wal"}
    cupl("cache clear --replies --yes")
    assert left() == set(USERS_FILES)


def test_clear_keeps_the_ledger_and_a_users_database_that_has_a_stores_name():
    cache.ledger().put(ENTRIES[:1])
    cache.derived_dir().mkdir()
    with closing(sqlite3.connect(Store("notes").path)) as database:
        database.execute("CREATE TABLE lectures (text)")
    Store("notes").put(ENTRIES[:1])
    cache.clear(replies=True)
    assert Store("notes").path.exists()
    assert dict(cache.ledger().get(KEYS)) == {0: ENTRIES[0][1]}


def test_clear_does_not_follow_a_link_to_a_users_file():
    mine = write(Path("mine.tar"))
    link = cache.download_path(key_of("a shard"), ".tar")
    link.parent.mkdir(parents=True)
    link.symlink_to(mine.absolute())
    cache.clear()
    assert mine.read_bytes() == b"mine"


def replaced(old, new):
    return lambda data: data.replace(old, new, 1)


def overwritten(place, new):
    return lambda data: data[:place] + new + data[place + len(new) :]


DAMAGE = {
    "a non-UTF-8 byte in a keyword": replaced(b"CREATE TABLE", b"CREATE T\xffBLE"),
    "a non-UTF-8 byte in a column": replaced(b"value BLOB", b"v\xfflue BLOB"),
    "a non-UTF-8 byte in the table's name": replaced(b"tableentries", b"tableentr\xffes"),
    "a non-UTF-8 byte in the index's name": replaced(b"autoindex", b"auto\xffndex"),
    "a lost column": replaced(b"BLOB, crc", b"BLOB  crc"),
    "marked as not writable": overwritten(18, b"\x09"),
    "an unknown text encoding": overwritten(59, b"\x02"),
    "a zeroed page": overwritten(16384, bytes(16384)),
    "a changed value": replaced(KEYS[5] * 8, KEYS[6] * 8),
    "cut short": lambda data: data[: len(data) // 2 + 7],
    "no database": lambda data: b"rubbish" * 999,
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_store_gives_nothing_wrong_and_caches_again(kind):
    store = Store("images")
    store.put(ENTRIES)
    damaged = DAMAGE[kind](sound := store.path.read_bytes())
    assert damaged != sound
    store.path.write_bytes(damaged)
    assert cache.info()["bytes"]["replies"] == 0
    assert all(value == KEYS[n] * 8 for n, value in store.get(KEYS))
    store.put(ENTRIES)
    assert [value for _, value in store.get(KEYS)] == [value for _, value in ENTRIES]


def test_a_cache_that_cannot_be_written_costs_only_the_caching(caplog):
    write(cache.derived_dir())
    assert cache.remembered("a key", lambda: [1]) == [1]
    assert "going on without the cache" in caplog.text
    assert cache.derived_dir().read_bytes() == b"mine"


def test_a_file_is_hashed_once_until_it_changes_even_with_its_size_and_time_kept(aged, monkeypatch):
    path = write(Path("a.bin"), b"one")
    first = cache.file_keys([str(path)])
    with monkeypatch.context() as patch:
        patch.delattr(cache.hashlib, "file_digest")
        assert cache.file_keys([str(path)]) == first
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(b"two")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert cache.file_keys([str(path)]) == [cache.content_key(b"two")]


def test_a_file_written_just_now_is_not_trusted_to_its_stamp(monkeypatch):
    monkeypatch.setattr(cache, "_CLOCK_TICK_NS", 3600 * 10**9)
    path = write(Path("a.bin"))
    assert cache.stamp(path) != cache.stamp(path)
