"""Names that can be shared: no credentials, and no path that tells about a machine or its user."""

import re
from typing import Any

_ROOTED = re.compile(r"[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]|file://")
_PATH_LIKE = re.compile(r"(?:^|/)(?:\.\.|home|Users)/|\\|\.(?:gguf|bin|safetensors)$")


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "", text)


def public_url(url: str) -> str:
    """Without its user, password and query, any of which may hold a key."""
    return without_credentials(url).partition("?")[0]


def public_name(name: str) -> str:
    """A path's last part, or a URL without its secrets. `wds/vtab/pets` stays as it is."""
    if re.match(r"(?!file:)\w+://", name):
        return public_url(name)
    if _ROOTED.match(name) or _PATH_LIKE.search(name):
        return re.split(r"[/\\]", name.rstrip("/\\"))[-1] or name
    return name


def public_model(name: str) -> str:
    """The same for a name with a kind before it, such as `openai:MODEL`."""
    found = re.match(r"(openai|hf|local-dir):(.+)", name)
    return f"{found[1]}:{public_name(found[2])}" if found else public_name(name)


def public_provenance(origin: dict[str, Any]) -> dict[str, Any]:
    """The first release recorded some of these as they were typed."""
    named = {key: origin.get(key) for key in ("recipe", "llm", "source")}
    return origin | {key: public_model(n) for key, n in named.items() if isinstance(n, str)}
