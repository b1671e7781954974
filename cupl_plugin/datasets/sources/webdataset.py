"""WebDatasets in clip_benchmark's layout: in a folder, on a server or on the Hub."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cupl_plugin import stock
from cupl_plugin.datasets import catalogue
from cupl_plugin.datasets.dataset import Dataset, Images
from cupl_plugin.datasets.pictures import portable
from cupl_plugin.datasets.sources import folder, shards
from cupl_plugin.datasets.sources.hub_files import Repository
from cupl_plugin.datasets.sources.web_files import Server
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError, files
from prompt_bank.privacy import public_url

CLASS_NAMES = "classnames.txt"
_TEMPLATES, _TYPE = "zeroshot_classification_templates.txt", "dataset_type.txt"
Locate = Callable[[str], Path | None]  # From a file's name to a local copy, if there is that file.


def _is_named(spec: DatasetSpec) -> bool:
    return spec.name.startswith("wds/") and not (spec.root is None and os.path.exists(spec.name))


def _root(spec: DatasetSpec) -> str | None:
    return spec.root or stock.DEFAULT_ROOT if _is_named(spec) else folder.place_of(spec)


def takes(spec: DatasetSpec) -> bool:
    root = Path(_root(spec) or os.devnull)
    return _is_named(spec) or ((root / CLASS_NAMES).is_file() and any(root.glob("*/nshards.txt")))


def local_paths(spec: DatasetSpec) -> list[str]:
    return [root] if (root := _root(spec)) and os.path.isdir(root) else []


def _locator(root: str, spec: DatasetSpec) -> Locate:
    if repository := Repository.at(root, spec.wds_cache_dir):
        return repository.locate
    if root.startswith(("http://", "https://")):
        return Server(root, spec.wds_cache_dir).locate
    return lambda name: Path(root, name) if os.path.isfile(Path(root, name)) else None


def _text(locate: Locate, name: str) -> str:
    path = locate(name)
    return files.read_text(path).rstrip() if path else ""


def _type(locate: Locate) -> str:
    return _text(locate, _TYPE).strip().lower()


def is_retrieval(spec: DatasetSpec) -> bool:
    try:
        return _type(_locator(str(_root(spec)), spec)) == "retrieval"
    except CuplError:  # Opening it reports that.
        return False


def open_at(name: str, spec: DatasetSpec, locate: Locate, where: str) -> Dataset:
    # Labels count lines, so a blank one keeps its place.
    classes = [line.strip() for line in _text(locate, CLASS_NAMES).splitlines()]
    if (kind := _type(locate)) == "retrieval":
        raise CuplError(f"{name} is not a classification dataset")
    if not classes:
        raise CuplError(f"{name} needs {CLASS_NAMES} in {where}: is --dataset_root right?")
    is_chosen = spec.templates or spec.custom_template_file
    own = [] if is_chosen else files.nonblank_lines(_text(locate, _TEMPLATES))

    def load_images() -> Images:
        count = _text(locate, f"{spec.split}/nshards.txt").strip()
        if not count.isdecimal() or int(count) > 10**6:
            raise CuplError(f"{where} has no split {spec.split!r}: no number in its nshards.txt")
        names = [f"{spec.split}/{number}.tar" for number in range(int(count))]
        return shards.read_shards({shard: locate(shard) for shard in names}, kind == "multilabel")

    templates = catalogue.parse_templates(own, f"{where}/{_TEMPLATES}") if own else []
    return Dataset(name, spec.split, classes, templates, load_images, verbatim=True)


def open_dataset(spec: DatasetSpec) -> Dataset:
    root = str(_root(spec))
    short = Path(os.path.abspath(root)).name if root == spec.name else spec.name
    name = spec.name if _is_named(spec) else f"wds/{short}"
    dataset = open_at(name, spec, _locator(root, spec), public_url(root))
    dataset.stock_root, dataset.inputs = None if root.startswith("hf:") else root, local_paths(spec)
    return dataset


def write_webdataset(dataset: Dataset, root: Path) -> None:
    """Give the stock CLI a dataset that it has no loader for, pixel for pixel."""
    images = dataset.load_images()
    if images.unreadable:
        raise CuplError("cannot read these:\n  " + "\n  ".join(images.unreadable[:20]))

    def sample(row: int) -> tuple[str, bytes, Any]:
        try:
            return (*portable(images.openers[row]), images.labels[row])
        except Exception as error:  # Decoders raise many kinds.
            raise CuplError(f"cannot read {images.names[row]}: {error}") from None

    rows = images.in_reading_order(range(len(images)))
    shards.write_shard(root / dataset.split / "0.tar", map(sample, rows))
    files.write(root / dataset.split / "nshards.txt", "1\n")
    files.write(root / CLASS_NAMES, "".join(f"{name}\n" for name in dataset.classes))
    files.write(root / _TEMPLATES, "".join(f"{line}\n" for line in dataset.templates))
    if images.labels.ndim > 1:
        files.write(root / _TYPE, "multilabel\n")
