"""Bounded reads and atomic writes."""

import hashlib
import json
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError

from prompt_bank.errors import CuplError, describe_invalid

MAX_BYTES = 256 * 2**20
MAX_JSON_VALUES = 10_000_000
MAX_YAML_CHARACTERS, MAX_YAML_ITEMS, MAX_YAML_VALUES = 1_000_000, 50_000, 200_000
MAX_YAML_DEPTH = 50
_BINARY_KINDS = {
    **dict.fromkeys([".pt", ".pth", ".ckpt"], "a PyTorch file, which holds tensors, not text"),
    **dict.fromkeys([".npy", ".npz", ".safetensors"], "a file of arrays"),
    **dict.fromkeys([".pkl", ".pickle"], "a Python pickle"),
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "a spreadsheet (save it as CSV)"),
    **dict.fromkeys([".zip", ".tar", ".gz", ".tgz"], "an archive (unpack it)"),
    **dict.fromkeys([".bin", ".onnx", ".gguf", ".h5"], "a binary file, such as a model's weights"),
    **dict.fromkeys([".pdf", ".doc", ".docx"], "a document"),
    ".parquet": "a parquet file",
    **dict.fromkeys([".jpg", ".jpeg", ".png"], "an image"),
}
AnyPath = str | os.PathLike[str]
PairsHook = Callable[[list[tuple[str, Any]]], Any]
Model = TypeVar("Model", bound=BaseModel)


def check_size(size: int, name: object) -> None:
    if size > MAX_BYTES:
        raise CuplError(f"{name} is larger than the limit of {MAX_BYTES // 2**20} MiB")


def decode(data: bytes, name: object) -> str:
    check_size(len(data), name)
    kind = _BINARY_KINDS.get(os.path.splitext(str(name))[1].lower())
    if kind and re.search(rb"[\x00-\x08\x80]|^%PDF", data[:4096]):
        raise CuplError(f"{name} is {kind}; cupl needs a text file here")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CuplError(f"{name} is not UTF-8 (byte {error.start}): save it as UTF-8") from None


def read_bytes(path: AnyPath) -> bytes:
    try:
        check_size(os.path.getsize(path), path)
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CuplError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: AnyPath) -> str:
    return decode(read_bytes(path), path)


def nonblank_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def check_json_size(text: str, name: object) -> None:
    """Before parsing: a short value takes many times its length in memory."""
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise CuplError(f"{name} holds more than the limit of {MAX_JSON_VALUES:,} JSON values")


def parse_json(text: str, name: object, pairs: PairsHook | None = None) -> Any:
    check_json_size(text, name)
    try:
        value = json.loads(text, object_pairs_hook=pairs)
        if re.search(r"\\u[dD]", text):
            json.dumps(value, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except (ValueError, RecursionError) as error:
        raise CuplError(f"{name} is not valid JSON: {error}") from None
    return value


def read_json(path: AnyPath, pairs: PairsHook | None = None) -> Any:
    return parse_json(read_text(path), path, pairs)


def _expanded_size(node: Any, sizes: dict[int, int]) -> int:
    """How many values a YAML node stands for, once its aliases are written out."""
    if id(node) not in sizes:
        sizes[id(node)] = MAX_YAML_VALUES + 1  # What a node that holds itself counts as.
        own = 1 + len(node.value) // 100 if node.id == "scalar" else 1  # Long text counts more.
        children = node.value if node.id == "sequence" else []
        if node.id == "mapping":
            if odd := next((key for key, _ in node.value if key.id != "scalar"), None):
                raise ValueError(f"line {odd.start_mark.line + 1} has a {odd.id} as a key")
            children = [value for _, value in node.value]
        sizes[id(node)] = own + sum(_expanded_size(child, sizes) for child in children)
    return sizes[id(node)]


def parse_yaml(text: str, name: object) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.composer import MaxDepthExceededError
    from ruamel.yaml.error import YAMLError

    if len(text) > MAX_YAML_CHARACTERS:
        raise CuplError(f"{name} is longer than the limit of {MAX_YAML_CHARACTERS:,} characters")
    if sum(map(text.count, "\n,[{")) > MAX_YAML_ITEMS:  # The parser reads about 10,000 a second.
        raise CuplError(f"{name} has more than the limit of {MAX_YAML_ITEMS:,} lines and items")
    try:
        yaml = YAML(typ="safe")
        yaml.max_depth = MAX_YAML_DEPTH
        root = yaml.compose(text)
        if root is None or _expanded_size(root, {}) <= MAX_YAML_VALUES:
            return root and yaml.constructor.construct_document(root)
    except MaxDepthExceededError:
        raise CuplError(f"{name} is nested deeper than the limit of {MAX_YAML_DEPTH}") from None
    except (YAMLError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise CuplError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None
    raise CuplError(f"{name} expands to more than the limit of {MAX_YAML_VALUES:,} values")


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


def json_text(value: object) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def write_json(path: AnyPath, value: object) -> None:
    write(path, json_text(value))


@contextmanager
def updating(path: AnyPath) -> Iterator[None]:
    """Keeps other processes from reading and rewriting `path` at the same time."""
    from filelock import FileLock

    name = hashlib.sha256(os.fsencode(Path(path).resolve())).hexdigest()[:24]
    with FileLock(Path(tempfile.gettempdir(), f"cupl-{name}.lock"), mode=0o666):
        yield
