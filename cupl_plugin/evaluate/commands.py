"""The command that a result records: derived from the settings, and free of private paths."""

import shlex
from collections.abc import Sequence
from typing import Any

from cupl_plugin import places
from cupl_plugin.settings import deciding
from prompt_bank.privacy import public_model

_OLD_SPELLINGS = {"seed": "limit_seed"}


def recorded(groups: Sequence[Any], banks: Sequence[str], repo: str | None) -> str:
    """`cupl eval` with the settings that decide a number, to be run in the project's folder."""
    words = ["cupl", "eval"]
    for group in groups:
        for setting, value in deciding(group).items():
            words.append(f"--{setting.key}")
            if setting.kind is not bool:
                words.append(places.shareable_name(value) if setting.reads else str(value))
    words += ["--repo", places.shareable_name(repo)] if repo else []
    words += [word for bank in banks for word in ("--bank", bank)]
    return shlex.join([*words, "--output", "results"])


def flags_of(command: str) -> dict[str, str]:
    """Each flag's first value; a switch has an empty one."""
    words = shlex.split(command)
    flags: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], "--"], strict=True):
        if word.startswith("--"):
            value = "" if following.startswith("--") else following
            flags.setdefault(_OLD_SPELLINGS.get(word[2:], word[2:]), value)
    return flags


def request_of(command: str) -> dict[str, str]:
    """What was asked for, apart from the rows: equal when a bank is scored again."""
    rows = ("bank", "baseline", "repo", "class_names", "no_images", "skip_unreadable", "output")
    usual = {"split": "test", "limit_seed": "0"}
    return usual | {key: value for key, value in flags_of(command).items() if key not in rows}


def scrubbed(command: str) -> str:
    """Version 1 recorded paths as they were typed."""

    def shared(word: str) -> str:
        kind, colon, path = (
            word.rpartition(":") if word.startswith("local-dir:") else ("", "", word)
        )
        if not path.startswith(("/", "~", "..")):
            return public_model(word) if "://" in word else word
        return f"{kind}{colon}{places.within_project(path) or public_model(path)}"

    return shlex.join(map(shared, shlex.split(command)))
