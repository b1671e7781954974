"""WebDataset shards, indexed once so that any image can be read alone."""

import bz2
import gzip
import io
import lzma
import shutil
import tarfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cupl_plugin.cache import content_key, download_path, file_keys, key_of, remembered, stamp
from cupl_plugin.datasets.dataset import Images
from cupl_plugin.datasets.pictures import Stored
from prompt_bank import CuplError, files

_IMAGE_FIELDS = ("webp", "png", "jpg", "jpeg")  # clip_benchmark takes the first that a sample has.
_PACKED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_DAMAGE = (OSError, ValueError, EOFError, tarfile.TarError, zlib.error, lzma.LZMAError)


def _unpacked(path: Path) -> Path:
    """A compressed shard has no random access, so the cache keeps a plain copy."""
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((own for mark, own in _PACKED.items() if start.startswith(mark)), None)
    if opener is None:
        return path
    plain = download_path(key_of("unpacked", file_keys([str(path)])[0].hex()), ".tar")
    if not plain.exists():
        with opener(path) as packed, files.replacing(plain) as copy:
            shutil.copyfileobj(packed, copy)
    return plain


def _index(path: Path, multilabel: bool) -> list[list[Any]]:
    """Each sample's name, content hash, offset, size and label."""
    samples: list[tuple[str, dict[str, Any]]] = []
    with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            folder, slash, base = member.name.rpartition("/")
            stem, dot, field = base.partition(".")
            if not (member.isfile() and stem and dot):
                continue
            key, field = folder + slash + stem, field.lower()
            if not samples or samples[-1][0] != key:  # A key may come again, for another sample.
                samples.append((key, {}))
            if field in (sample := samples[-1][1]):
                raise OSError(f"sample {key} has two .{field} files")
            if field not in (*_IMAGE_FIELDS, "cls", "npy"):
                continue
            file.seek(member.offset_data)
            data = file.read(member.size)
            if field == "cls":
                sample[field] = int(data)
            elif field != "npy":
                sample[field] = [
                    member.name,
                    content_key(data).hex(),
                    member.offset_data,
                    len(data),
                ]
            elif multilabel or "cls" not in sample:
                sample[field] = np.load(io.BytesIO(data)).astype(int).tolist()
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile just stops there.
            raise OSError("it is cut short or damaged")
    rows = []
    for key, sample in filter(lambda pair: pair[1], samples):
        image = next((sample[field] for field in _IMAGE_FIELDS if field in sample), None)
        label = sample.get("npy") if multilabel else sample.get("cls", sample.get("npy"))
        if image is None or label is None:
            raise OSError(f"sample {key} lacks an image or a label")
        rows.append([*image, label])
    return rows


def read_shards(shards: Mapping[str, Path | None], multilabel: bool = False) -> Images:
    keys, names, labels, openers, unreadable = [], [], [], [], []
    for shard, path in shards.items():
        try:
            if path is None:
                raise OSError("it is missing")
            plain = _unpacked(path)
            rows = remembered(
                ["samples", stamp(plain), multilabel], partial(_index, plain, multilabel)
            )
        except _DAMAGE as error:
            unreadable.append(f"{shard}: {getattr(error, 'strerror', None) or error}")
            continue
        for name, key, offset, size, label in rows:
            keys.append(bytes.fromhex(key))
            names.append(f"{shard}/{name}")
            labels.append(label)
            openers.append(Stored(str(plain), offset, size))
    if len({len(label) if isinstance(label, list) else None for label in labels}) > 1:
        raise CuplError(f"the labels in {', '.join(list(shards)[:3])} are not all of one shape")
    return Images(keys, names, np.array(labels, np.int32), openers, "stock", unreadable)


def write_shard(path: Path, samples: Iterable[tuple[str, bytes, Any]]) -> None:
    """Write (image format, image bytes, label or flags) samples as one shard."""
    with files.replacing(path) as file, tarfile.open(fileobj=file, mode="w") as archive:
        for number, (suffix, image, label) in enumerate(samples):
            fields = {suffix: image, "cls": str(label).encode()}
            if np.ndim(label):
                np.save(flags := io.BytesIO(), np.asarray(label, np.float32))
                fields = {suffix: image, "npy": flags.getvalue()}
            for field, data in fields.items():
                member = tarfile.TarInfo(f"s{number:08}.{field}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
