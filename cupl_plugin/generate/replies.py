"""Paid replies, stored raw and never evicted."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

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
PRAGMA user_version={FORMAT_VERSION};
"""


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
        except sqlite3.Error as error:
            raise CuplError(
                f"cannot use the reply cache {self.path}: {error}. "
                "Stopping, so that no reply is paid for and then lost"
            ) from None

    def get(self, request: Request) -> Reply | None:
        with self._reporting():
            query = (
                "SELECT text, prompt_tokens, completion_tokens, truncated, ignored "
                "FROM replies WHERE key = ?"
            )
            row = self.database.execute(query, [key_of(self.identity, request)]).fetchone()
        return Reply(*row) if row else None

    def put(self, request: Request, reply: Reply) -> None:
        """The first reply stands, so runs that race end with the same bank."""
        with self._reporting():
            row = (key_of(self.identity, request), request.prompt, *reply)
            self.database.execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def close(self) -> None:
        self.database.close()
