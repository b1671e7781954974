"""The error that users are meant to read."""

import re
from collections.abc import Iterable

from pydantic import ValidationError

# Control characters, and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class CuplError(ValueError):
    """Bad input or a failed service. The message names the cause."""


def printable(text: object) -> str:
    """`text` on one line, with nothing that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def quoted(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names))


def describe_invalid(error: ValidationError) -> str:
    # A misspelt key also shows as a missing one; the misspelling is the cause.
    first = min(error.errors(include_url=False), key=lambda e: e["type"] != "extra_forbidden")
    place = ".".join(map(str, first["loc"]))
    cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
    more = f" (and {error.error_count() - 1} more)" if error.error_count() > 1 else ""
    return f"{place + ': ' if place else ''}{cause.removeprefix('Value error, ')}{more}"
