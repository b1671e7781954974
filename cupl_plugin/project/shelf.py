"""Generated banks that have no file, kept in the cache by the job that made them.

With it, renaming a job or reordering its seeds buys nothing again, even without the replies.
"""

import os

from cupl_plugin.cache import Store, key_of
from prompt_bank import Bank, store

_NAME = "banks"


def _key(state: str) -> bytes:
    return key_of(os.getcwd(), state)


def put(bank: Bank) -> None:
    if bank.provenance.job and store.maker(bank) == "generate" and not bank.provenance.edited:
        Store(_NAME).put([(_key(bank.provenance.job), store.dumps(bank).encode())])


def find(state: str) -> Bank | None:
    found = list(Store(_NAME).get([_key(state)]))
    return store.loads(found[0][1].decode()) if found else None


def forget(state: str) -> None:
    Store(_NAME).put([(_key(state), b"")])
