"""The dataset `sample`: a part of Fashion-MNIST that ships with the package."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cupl_plugin.cache import content_key
from cupl_plugin.datasets.dataset import Dataset, Images
from cupl_plugin.settings import DatasetSpec
from prompt_bank import CuplError

_FILE = Path(__file__).parent.with_name("sample") / "fashion_mnist.npz"


def _picture(pixels: NDArray[Any]) -> Image.Image:
    return Image.fromarray(pixels).convert("RGB")


def takes(spec: DatasetSpec) -> bool:
    return spec.name == "sample"


def local_paths(spec: DatasetSpec) -> list[str]:
    return []


def open_dataset(spec: DatasetSpec) -> Dataset:
    split = spec.split
    if split not in ("train", "test"):
        raise CuplError(f"sample has no split {split!r}, only 'train' and 'test'")

    def load_images() -> Images:
        with np.load(_FILE) as data:
            pixels, labels = data[f"{split}_images"], data[f"{split}_labels"]
        return Images(
            keys=[content_key(image.tobytes()) for image in pixels],
            names=[f"{split}/{row}" for row in range(len(pixels))],
            labels=labels.astype(np.int32),
            openers=[partial(_picture, image) for image in pixels],
            decoder="sample",
        )

    with np.load(_FILE) as data:
        return Dataset("sample", split, data["classes"].tolist(), [], load_images, verbatim=True)
