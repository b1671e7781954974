"""clip_benchmark's --custom_classname_file and --custom_template_file, read as it reads them."""

import os
from typing import Any

from cupl_plugin import progress, stock
from cupl_plugin.datasets import catalogue
from cupl_plugin.datasets.dataset import Dataset
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError, files
from prompt_bank.errors import quoted
from prompt_bank.matching import positions
from prompt_bank.names import ClassName


def _entry(path: str, dataset: Dataset, spec: DatasetSpec, fallback: str | None = None) -> Any:
    packaged = stock.packaged_file(path)
    value = files.read_json(packaged if packaged.is_file() and not os.path.exists(path) else path)
    if not isinstance(value, dict):
        raise CuplError(f"{path} must be a JSON object with a key for each dataset")
    short = spec.name.partition("/")[2] if stock.knows(spec.name) else ""
    # `cupl export` files a folder under the name of its WebDataset copy.
    for key in (spec.name, short, dataset.name, f"wds/{dataset.name}"):
        if key and key in value:
            return value[key]
    if fallback not in value:
        raise CuplError(f"{path} has no key {dataset.name!r}, only {quoted(list(value)[:10])}")
    progress.note(f"{path} has no key {dataset.name!r}: as in clip_benchmark, {fallback} serves")
    return value[fallback]


def _texts(value: Any, path: str) -> list[str]:
    if not (isinstance(value, list) and value and all(isinstance(own, str) for own in value)):
        raise CuplError(f"{path}: {str(value)[:60]} is no list of texts")
    return value


def class_names(dataset: Dataset, spec: DatasetSpec) -> list[str] | None:
    if not (path := spec.custom_classname_file):
        return None
    names = _texts(_entry(path, dataset, spec), path)
    if len(names) != len(dataset.classes):
        raise CuplError(f"{path} has {len(names):,} names, for {dataset.summary()}")
    return names


def apply_templates(dataset: Dataset, spec: DatasetSpec) -> None:
    if not (path := spec.custom_template_file):
        return
    if spec.templates:
        raise CuplError("pass --templates or --custom_template_file, not both")
    value = _entry(path, dataset, spec, catalogue.GENERAL)
    if not isinstance(value, dict):
        dataset.templates = catalogue.parse_templates(_texts(value, path), path)
        return
    keys = list(value)
    found = positions(dataset.names, [ClassName(key) for key in keys])
    if missing := [name for name, own in zip(dataset.classes, found, strict=True) if not own]:
        raise CuplError(f"{path} has no sentences for {quoted(missing[:20])}")
    dataset.sentences = [_texts(value[keys[own[0]]], path) for own in found]
