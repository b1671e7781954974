"""WebDatasets in clip_benchmark's layout, indexed once so that any image can be read alone."""

import io
import re
import shutil
import tarfile
import urllib.error
import urllib.request
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cupl_plugin.cache import content_key, derived_dir, key_of, remembered, stamp
from cupl_plugin.datasets import catalogue
from cupl_plugin.datasets.dataset import Dataset, Images
from cupl_plugin.datasets.pictures import Stored, portable
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError, files

_IMAGE_FIELDS = ("webp", "png", "jpg", "jpeg")
_TEMPLATES = "zeroshot_classification_templates.txt"


def _download(url: str, folder: Path) -> Path | None:
    """A local copy, fetched again when the server's copy has changed."""
    url = re.sub(r"^(https://huggingface\.co/datasets/[^/]+/[^/]+)/tree/", r"\1/resolve/", url)
    try:
        with urllib.request.urlopen(url, timeout=60) as reply:
            marks = [reply.headers[name] for name in ("ETag", "Last-Modified", "Content-Length")]
            path = folder / f"{key_of(url, marks).hex()}{Path(url).suffix}"
            if not (path.exists() and any(marks[:2]) and path.suffix == ".tar"):
                with files.replacing(path) as file:
                    shutil.copyfileobj(reply, file)
                    if marks[2] and file.tell() != int(marks[2]):
                        raise OSError("the download was cut short")
            return path
    except OSError as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 404:
            return None
        raise CuplError(f"cannot fetch {url}: {error}") from None


def _locate(spec: DatasetSpec, root: str, name: str) -> Path | None:
    if root.startswith(("http://", "https://")):
        folder = Path(spec.wds_cache_dir or derived_dir() / "downloads")
        return _download(f"{root.rstrip('/')}/{name}", folder)
    path = Path(root, name)
    return path if path.is_file() else None


def _lines(spec: DatasetSpec, root: str, name: str) -> list[str]:
    path = _locate(spec, root, name)
    return files.nonblank_lines(files.read_text(path)) if path else []


def _index(path: Path) -> list[list[Any]]:
    """Each sample's name, content hash, offset, size and label."""
    samples: dict[str, dict[str, Any]] = {}
    with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            folder, _, base = member.name.rpartition("/")
            stem, _, field = base.partition(".")
            if (
                not member.isfile()
                or not stem
                or field.lower() not in (*_IMAGE_FIELDS, "cls", "npy")
            ):
                continue
            file.seek(member.offset_data)
            data = file.read(member.size)
            sample = samples.setdefault(f"{folder}/{stem}", {})
            if field.lower() == "cls":
                sample["label"] = int(data)
            elif field.lower() == "npy":
                sample.setdefault("label", np.load(io.BytesIO(data)).astype(int).tolist())
            else:
                sample["image"] = [
                    member.name,
                    content_key(data).hex(),
                    member.offset_data,
                    len(data),
                ]
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile just stops there.
            raise OSError("it is cut short or damaged")
    if partial_samples := [name.lstrip("/") for name, sample in samples.items() if len(sample) < 2]:
        raise OSError(f"sample {partial_samples[0]} lacks an image or a label")
    return [[*sample["image"], sample["label"]] for sample in samples.values()]


def read_shards(shards: dict[str, Path | None]) -> Images:
    keys, names, labels, openers, unreadable = [], [], [], [], []
    for shard, path in shards.items():
        try:
            if path is None:
                raise OSError("it is missing")
            rows = remembered(["shard", stamp(path)], partial(_index, path))
        except (OSError, ValueError, EOFError, tarfile.TarError) as error:
            unreadable.append(f"{shard}: {error}")
            continue
        for name, key, offset, size, label in rows:
            keys.append(bytes.fromhex(key))
            names.append(f"{shard}/{name}")
            labels.append(label)
            openers.append(Stored(str(path), offset, size))
    return Images(keys, names, np.array(labels, np.int32), openers, "stock", unreadable)


def open_webdataset(name: str, spec: DatasetSpec, root: str) -> Dataset:
    classes = _lines(spec, root, "classnames.txt")
    if not classes:
        raise CuplError(f"{name} needs classnames.txt in {root}: is --dataset_root right?")
    if "".join(_lines(spec, root, "dataset_type.txt")).lower() == "retrieval":
        raise CuplError(f"{name} is not a classification dataset")
    own = [] if spec.templates else _lines(spec, root, _TEMPLATES)

    def load_images() -> Images:
        count = "".join(_lines(spec, root, f"{spec.split}/nshards.txt"))
        if not count.isdecimal():
            raise CuplError(f"{root} has no split {spec.split!r}: no number in its nshards.txt")
        names = [f"{spec.split}/{number}.tar" for number in range(int(count))]
        return read_shards({shard: _locate(spec, root, shard) for shard in names})

    templates = catalogue.parse_templates(own, f"{root}/{_TEMPLATES}") if own else []
    return Dataset(name, spec.split, classes, templates, load_images, stock_root=root)


def write_shard(path: Path, samples: Iterable[tuple[str, bytes, int]]) -> None:
    """Write (image format, image bytes, label) samples as one shard."""
    with files.replacing(path) as file, tarfile.open(fileobj=file, mode="w") as archive:
        for number, (suffix, image, label) in enumerate(samples):
            for field, data in ((suffix, image), ("cls", str(label).encode())):
                member = tarfile.TarInfo(f"s{number:08}.{field}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))


def write_webdataset(dataset: Dataset, root: Path) -> None:
    """Give the stock CLI a dataset that it has no loader for, pixel for pixel."""
    images = dataset.load_images()

    def sample(row: int) -> tuple[str, bytes, int]:
        try:
            return (*portable(images.openers[row]), int(images.labels[row]))
        except Exception as error:  # Decoders raise many kinds.
            raise CuplError(f"cannot read {images.names[row]}: {error}") from None

    write_shard(root / dataset.split / "0.tar", map(sample, range(len(images))))
    files.write(root / dataset.split / "nshards.txt", "1\n")
    files.write(root / "classnames.txt", "".join(f"{name}\n" for name in dataset.classes))
    files.write(root / _TEMPLATES, "".join(f"{line}\n" for line in dataset.templates))
