"""Paid replies, stored raw and never evicted."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from filelock import FileLock

from cupl_plugin.cache import key_of, replies_path
from cupl_plugin.generate.llm import Reply, Request
from prompt_bank import CuplError

FORMAT_VERSION = 1
_SCHEMA = f"""
PRAGMA journal_mode=WAL;
PRAGMA synchronous=NORMAL;
CREATE TABLE IF NOT EXISTS replies (
    key BLOB PRIMARY KEY, prompt TEXT, text TEXT, prompt_tokens INTEGER,
    completion_tokens INTEGER, truncated INTEGER, ignored TEXT
);
CREATE TABLE IF NOT EXISTS checks (key BLOB PRIMARY KEY, crc INTEGER, stopped INTEGER);
PRAGMA user_version={FORMAT_VERSION};
"""
_QUERY = """
SELECT CAST(text AS BLOB), prompt_tokens, completion_tokens, truncated, CAST(ignored AS BLOB),
    crc, stopped FROM replies LEFT JOIN checks USING (key) WHERE key = ?
"""


class Stored(NamedTuple):
    reply: Reply | None  # None if it is damaged.
    checked: bool  # Or else it has no checksum, and may be what an outage left.


def _crc(reply: Reply) -> int:
    return zlib.crc32(f"{reply.text}{reply.truncated:d}".encode())


def _stored(row: tuple[Any, ...]) -> Stored:
    text, prompt_tokens, completion_tokens, truncated, ignored, crc, stopped = row
    try:
        counts = int(prompt_tokens), int(completion_tokens)
        reply = Reply(text.decode(), *counts, bool(truncated), ignored.decode(), bool(stopped))
    except (AttributeError, TypeError, ValueError):
        return Stored(None, False)
    if crc is None:
        return Stored(None if "\0" in reply.text else reply, False)
    return Stored(reply if crc == _crc(reply) else None, True)


class ReplyCache:
    def __init__(self, identity: list[str | None]) -> None:
        self.identity, self.path = identity, replies_path()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # SQLite does not wait for another process when it changes the journal mode.
        with self._reporting(), FileLock(self.path.with_name("replies.lock")):
            self.database = sqlite3.connect(
                self.path, timeout=120, isolation_level=None, check_same_thread=False
            )
            if self.database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise CuplError(f"{self.path} was written by a newer cupl: upgrade")
            self.database.executescript(_SCHEMA)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise CuplError(
                f"cannot use the reply cache {self.path}: {error}. "
                "Stopping, so that no paid reply is lost. If the file is damaged, move it away"
            ) from None

    def key(self, request: Request) -> bytes:
        return key_of(self.identity, request)

    def get(self, request: Request) -> Stored | None:
        with self._reporting():
            row = self.database.execute(_QUERY, [self.key(request)]).fetchone()
        return row and _stored(row)

    def put(self, request: Request, reply: Reply) -> None:
        key = self.key(request)
        with self._reporting(), self.database:
            self.database.execute("BEGIN IMMEDIATE")
            row = (key, request.prompt, *reply[:5])
            self.database.execute("REPLACE INTO replies VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            check = (key, _crc(reply), reply.stopped)
            self.database.execute("REPLACE INTO checks VALUES (?, ?, ?)", check)

    def close(self) -> None:
        self.database.close()
