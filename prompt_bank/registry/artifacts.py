"""The `artifacts:` of dvc.yaml, which say where each published bank is."""

import io
from typing import Any

from prompt_bank import files
from prompt_bank.errors import CuplError

MANIFEST = "dvc.yaml"


def listed_path(content: bytes, name: str) -> str | None:
    parsed = files.parse_yaml(files.decode(content, MANIFEST), MANIFEST)
    for key in ("artifacts", name, "path"):
        if parsed is not None and not isinstance(parsed, dict):
            raise CuplError(f"{MANIFEST} should have a mapping where {key!r} belongs")
        parsed = (parsed or {}).get(key)
    return None if parsed is None else str(parsed)


def with_artifact(content: bytes, name: str, path: str) -> bytes | None:
    """The manifest with the bank in it and its comments kept, or None if it is listed already."""
    from ruamel.yaml import YAML

    if listed := listed_path(content, name):
        if listed.removeprefix("./") != path:
            raise CuplError(f"{MANIFEST} already lists {name!r} as {listed}")
        return None
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width, yaml.preserve_quotes = 4096, True
    written = io.BytesIO()
    manifest: Any = yaml.load(files.decode(content, MANIFEST))
    if manifest is None:  # Nothing but comments.
        manifest = {}
        written.write(content.rstrip() + b"\n" if content.strip() else b"")
    manifest["artifacts"] = manifest.get("artifacts") or {}
    manifest["artifacts"][name] = {"path": path, "type": "prompt-bank"}
    yaml.dump(manifest, written)
    return written.getvalue()
