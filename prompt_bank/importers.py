"""Published prompt files, read as they are: nothing is cleaned or dropped."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from prompt_bank import download, files, privacy, prose
from prompt_bank.bank import (
    MAX_SENTENCES,
    Bank,
    BankClass,
    LevelRule,
    Provenance,
    Sentence,
    class_of,
)
from prompt_bank.errors import CuplError, describe_invalid, quoted
from prompt_bank.names import MAX_CLASSES


class _Pairs(list[tuple[str, Any]]):
    """A JSON object that keeps repeated keys: two classes may share a name."""


def _texts(name: str, value: object) -> list[str]:
    if type(value) is not list or not all(isinstance(text, str) for text in value):
        raise CuplError(f"class {name!r} needs a list of strings; is --format right?")
    return value


def _flat(name: str, value: object) -> BankClass:
    return class_of(name, _texts(name, value))


def _descriptors(name: str, value: object) -> BankClass:
    return class_of(name, [prose.feature_sentence(name, text) for text in _texts(name, value)])


def _tree(name: str, value: object) -> BankClass:
    if type(value) is not list or not all(type(level) is list for level in value):
        raise CuplError(f"class {name!r} needs a list of levels, each a list of strings")
    sentences = [
        Sentence(text=text, level=number)
        for number, level in enumerate(value)
        for text in _texts(name, level)
    ]
    return BankClass(name=name, sentences=sentences)


def _article(name: str, value: object) -> BankClass:
    """As in the CuPL paper: the first article, without its title, or else the class's name."""
    articles = [value] if isinstance(value, str) else _texts(name, value or [])
    lines = files.nonblank_lines(articles[0]) if articles else []
    if len(lines) > 1 and len(lines[0].split()) <= 8 and not lines[0].endswith((".", ",")):
        lines = lines[1:]
    return class_of(name, [prose.first_sentence(" ".join(lines), name) or name])


_READERS: dict[str, Callable[[str, object], BankClass]] = {
    "cupl": _flat,
    "clip_benchmark": _flat,
    "descriptors": _descriptors,
    "tree": _tree,
    "articles": _article,
}


def _count(value: object) -> int:
    return sum(len(v) if type(v) is list else 1 for v in value) if type(value) is list else 1


def _dataset_entry(content: _Pairs, dataset: str) -> object:
    entries = dict(content)
    parts = dataset.split("/")
    for key in ("/".join(parts[start:]) for start in range(len(parts))):
        if key in entries:
            if type(entries[key]) is list:
                raise CuplError(
                    f"{key!r} holds shared templates, not sentences per class: "
                    "pass them to `cupl eval --templates`"
                )
            return entries[key]
    raise CuplError(f"no entry for {dataset!r}; it has {quoted(list(entries)[:20])}")


def _content(place: files.AnyPath, shown: str, sha256: str | None) -> tuple[Any, str]:
    """The file's JSON, and its checksum."""
    wanted = sha256 and sha256.lower().removeprefix("sha256:")
    if wanted is not None and not re.fullmatch("[0-9a-f]{64}", wanted):
        raise CuplError(f"{sha256!r} is no SHA-256 checksum, which has 64 hexadecimal digits")
    data = download.fetch(str(place)) if download.is_url(place) else files.read_bytes(place)
    found = hashlib.sha256(data).hexdigest()
    if wanted not in (None, found):
        raise CuplError(f"{shown} has the checksum {found}, not {wanted}: it is another file")
    return files.parse_json(files.decode(data, shown), shown, _Pairs), found


def _entries(content: object, format: str, dataset: str) -> _Pairs:
    if isinstance(content, _Pairs) and {"format_version", "digest"} <= {key for key, _ in content}:
        raise CuplError("it is a bank already, and needs no import")
    if format == "clip_benchmark" and isinstance(content, _Pairs):
        content = _dataset_entry(content, dataset)
    if not isinstance(content, _Pairs) or not content:
        raise CuplError("expected a JSON object with an entry for each class")
    if len(content) > MAX_CLASSES:
        raise CuplError(f"it has more than the limit of {MAX_CLASSES:,} classes")
    if sum(_count(value) for _, value in content) > MAX_SENTENCES:
        raise CuplError(f"it has more than the limit of {MAX_SENTENCES:,} sentences")
    return content


def import_bank(
    path: files.AnyPath,
    format: str,
    dataset: str,
    name: str | None = None,
    source: str | None = None,
    licence: str | None = None,
    sha256: str | None = None,
) -> Bank:
    """A bank from a file or an HTTP URL, in one of the formats that prompt papers publish."""
    if format not in _READERS:
        raise CuplError(f"unknown format {format!r}; choose from {quoted(_READERS)}")
    remote = download.is_url(path)
    shown = privacy.public_url(str(path)) if remote else str(path)
    content, checksum = _content(path, shown, sha256)
    origin = Provenance(
        recipe=f"import:{format}",
        source=privacy.public_name(source or (shown if remote else Path(path).name)),
        licence=licence and privacy.public_name(licence),
        settings={"sha256": checksum} if remote or sha256 else {},
    )
    try:
        return Bank(
            name=name or Path(shown).stem,
            dataset=privacy.public_model(dataset),
            hierarchy=LevelRule() if format in ("descriptors", "tree") else None,
            provenance=origin,
            classes=[_READERS[format](*pair) for pair in _entries(content, format, dataset)],
        )
    except ValidationError as error:
        raise CuplError(f"{shown}: {describe_invalid(error)}") from None
    except CuplError as error:
        raise CuplError(f"{shown}: {error}") from None
