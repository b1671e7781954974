"""Bounded reads and atomic writes."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from prompt_bank.errors import CuplError, describe_invalid

MAX_BYTES = 256 * 2**20
AnyPath = str | os.PathLike[str]
Model = TypeVar("Model", bound=BaseModel)


def check_size(size: int, name: object) -> None:
    if size > MAX_BYTES:
        raise CuplError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MiB")


def decode(data: bytes, name: object) -> str:
    check_size(len(data), name)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CuplError(f"{name} is not UTF-8 (byte {error.start}): save it as UTF-8") from None


def read_text(path: AnyPath) -> str:
    try:
        check_size(os.path.getsize(path), path)
        with open(path, "rb") as file:
            return decode(file.read(MAX_BYTES + 1), path)
    except OSError as error:
        raise CuplError(f"cannot read {path}: {error.strerror}") from None


def nonblank_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def read_json(path: AnyPath, pairs: Callable[[list[tuple[str, Any]]], Any] = dict) -> Any:
    text = read_text(path)
    try:
        value = json.loads(text, object_pairs_hook=pairs)
        json.dumps(value, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except (ValueError, RecursionError) as error:
        raise CuplError(f"{path} is not valid JSON: {error}") from None
    return value


def parse_yaml(text: str, name: object) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe").load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        raise CuplError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None


def validated(model: type[Model], data: object, name: object) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise CuplError(f"{name}: {describe_invalid(error)}") from None


@contextmanager
def replacing(path: AnyPath) -> Iterator[IO[bytes]]:
    """A file that takes `path`'s place only once it is whole."""
    target = Path(path).resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
    if target.exists() and not target.is_file():
        raise CuplError(f"cannot write {path}: it is not a plain file")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write(path: AnyPath, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_json(path: AnyPath, value: object) -> None:
    write(path, json.dumps(value, indent=1, allow_nan=False) + "\n")
