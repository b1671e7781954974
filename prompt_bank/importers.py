"""Published prompt files, read as they are: nothing is cleaned or dropped."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from prompt_bank import files, privacy, prose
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
    if type(value) is not list:
        return 1
    return len(value) + sum(len(level) for level in value[:MAX_SENTENCES] if type(level) is list)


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


def import_bank(
    path: files.AnyPath,
    format: str,
    dataset: str,
    name: str | None = None,
    source: str | None = None,
    licence: str | None = None,
) -> Bank:
    """A bank from a file in one of the formats that prompt papers publish."""
    if format not in _READERS:
        raise CuplError(f"unknown format {format!r}; choose from {quoted(_READERS)}")
    content = files.read_json(path, _Pairs)
    try:
        if format == "clip_benchmark" and isinstance(content, _Pairs):
            content = _dataset_entry(content, dataset)
        if not isinstance(content, _Pairs) or not content:
            raise CuplError("expected a JSON object with an entry for each class")
        if len(content) > MAX_CLASSES:
            raise CuplError(f"it has more than the limit of {MAX_CLASSES:,} classes")
        if sum(_count(value) for _, value in content) > MAX_SENTENCES:
            raise CuplError(f"it has more than the limit of {MAX_SENTENCES:,} sentences")
        return Bank(
            name=name or Path(path).stem,
            dataset=privacy.public_name(dataset),
            hierarchy=LevelRule() if format in ("descriptors", "tree") else None,
            provenance=Provenance(
                recipe=f"import:{format}",
                source=privacy.public_name(source or Path(path).name),
                licence=licence,
            ),
            classes=[_READERS[format](*pair) for pair in content],
        )
    except ValidationError as error:
        raise CuplError(f"{path}: {describe_invalid(error)}") from None
    except CuplError as error:
        raise CuplError(f"{path}: {error}") from None
