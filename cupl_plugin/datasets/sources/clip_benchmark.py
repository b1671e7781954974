"""The datasets that clip_benchmark loads by name."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from PIL import Image

from cupl_plugin import progress, stock
from cupl_plugin.cache import (
    content_key,
    derived_dir,
    download_path,
    file_keys,
    files_under,
    key_of,
    remembered,
    stamp,
)
from cupl_plugin.datasets.dataset import Dataset, Images, Opener
from cupl_plugin.datasets.pictures import Stored, png
from cupl_plugin.datasets.sources import shards
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError

Address = tuple[str, str, str, str]  # name, root, split, language


def _build(address: Address) -> Any:
    derived_dir().mkdir(parents=True, exist_ok=True)
    # Ranks must not download into one folder at once.
    with FileLock(derived_dir() / "download.lock"):
        return stock.build_dataset(*address)


@lru_cache(maxsize=1)
def _built(address: Address, state: str) -> Any:
    """Built once for each state of its files."""
    return _build(address)


def _item(address: Address, state: str, row: int) -> Image.Image:
    image: Image.Image = _built(address, state)[row][0]
    return image.convert("RGB")


def _state(folder: str) -> str:
    return key_of([stamp(path) for path in files_under(folder)]).hex()


def _describe(address: Address) -> dict[str, Any]:
    dataset = _build(address)
    # The narrowest folder that holds it: a root is often shared, or holds a huge training split.
    folders = (getattr(dataset, name, None) for name in ("split_folder", "_base_folder", "root"))
    folder = os.path.abspath(next((f for f in folders if isinstance(f, str | Path)), address[1]))
    return {
        "classes": list(dataset.classes),
        "templates": list(dataset.templates),
        "folder": folder,
        "state": _state(folder),
    }


def _index(address: Address, state: str) -> dict[str, Any]:
    from torch.utils.data import IterableDataset
    from torchvision.datasets import DatasetFolder

    dataset = _built(address, state)
    if isinstance(dataset, IterableDataset):  # TFDS gives no random access, so keep a copy.
        path = download_path(key_of(address), ".tar")
        shards.write_shard(path, (("png", png(image), int(label)) for image, label in dataset))
        return {"shard": str(path)}
    if type(dataset).__getitem__ is DatasetFolder.__getitem__ and not dataset.target_transform:
        paths = [os.path.abspath(path) for path, _ in dataset.samples]
        keys = [key.hex() for key in file_keys(paths)]
        return {"keys": keys, "labels": [label for _, label in dataset.samples], "paths": paths}

    def read(row: int) -> tuple[str, Any] | str:
        try:
            image, label = dataset[row]
            pixels = image.convert("RGB")
        except Exception as error:  # Decoders raise many kinds.
            return f"image {row}: {str(error).replace(os.path.join(address[1], ''), '')}"
        key = content_key(f"{pixels.size}".encode() + pixels.tobytes())
        return key.hex(), np.asarray(label).astype(int).tolist()

    items = []
    with progress.bar("Reading", len(dataset)) as advance, ThreadPoolExecutor() as pool:
        for item in pool.map(read, range(len(dataset))):
            items.append(item)
            advance(1)
    rows = [row for row, item in enumerate(items) if not isinstance(item, str)]
    return {
        "keys": [items[row][0] for row in rows],
        "labels": [items[row][1] for row in rows],
        "rows": rows,
        "unreadable": [item for item in items if isinstance(item, str)],
    }


def takes(spec: DatasetSpec) -> bool:
    return True  # Only clip_benchmark can tell which names it knows.


def local_paths(spec: DatasetSpec) -> list[str]:
    return [spec.root] if spec.root and os.path.isdir(spec.root) else []


def open_dataset(spec: DatasetSpec) -> Dataset:
    if os.path.isfile(spec.name):
        raise CuplError(
            f"{spec.name} is no dataset: pass a folder, a .csv or .tsv manifest, or .parquet"
        )
    if not stock.knows(spec.name) and os.sep in spec.name:
        raise CuplError(f"there is no folder {spec.name}")
    root = spec.root or stock.DEFAULT_ROOT
    address = (spec.name, root, spec.split, spec.language)
    identity = [*address, os.path.abspath(root), stock.version("clip_benchmark")]

    @cache
    def described() -> Any:
        describe = partial(_describe, address)
        return remembered(identity, describe, lambda old: old["state"] == _state(old["folder"]))

    def load_images() -> Images:
        state = described()["state"]
        index = remembered(
            [identity, state],
            partial(_index, address, state),
            lambda old: not old.get("unreadable"),
        )
        if "shard" in index:
            return shards.read_shards({spec.name: Path(index["shard"])})
        openers: list[Opener]
        if "paths" in index:
            names = [os.path.relpath(path, root) for path in index["paths"]]
            openers = [Stored(path) for path in index["paths"]]
        else:
            names = [f"image {row}" for row in index["rows"]]
            openers = [partial(_item, address, state, row) for row in index["rows"]]
        keys = [bytes.fromhex(key) for key in index["keys"]]
        labels = np.array(index["labels"], np.int32)
        return Images(keys, names, labels, openers, "stock", index.get("unreadable", []))

    # Where clip_benchmark ships the class list, generating and exporting need no download.
    classes, templates = stock.packaged_classes(spec.name, spec.language), []
    if not classes:
        classes, templates = described()["classes"], described()["templates"]
    inputs = local_paths(spec)
    return Dataset(
        spec.name, spec.split, classes, templates, load_images, root, inputs=inputs, verbatim=True
    )
