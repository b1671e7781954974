"""Draw the embedded dataset from Debian's dataset-fashion-mnist: 100 test and 50 training
images of each class."""

import gzip
from pathlib import Path

import numpy as np

SOURCE = Path("/usr/share/datasets/fashion-mnist")
TARGET = Path(__file__).parents[1] / "cupl_plugin/datasets/sample/fashion_mnist.npz"
CLASSES = ["T-shirt/top", "trouser", "pullover", "dress", "coat"]
CLASSES += ["sandal", "shirt", "sneaker", "bag", "ankle boot"]


def read(name, header):
    return np.frombuffer(gzip.decompress((SOURCE / name).read_bytes()), np.uint8, offset=header)


random = np.random.default_rng(0)
arrays = {"classes": np.array(CLASSES)}
for split, prefix, per_class in (("test", "t10k", 100), ("train", "train", 50)):
    labels = read(f"{prefix}-labels-idx1-ubyte.gz", 8)
    images = read(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    drawn = [
        random.choice(np.flatnonzero(labels == c), per_class, replace=False) for c in range(10)
    ]
    rows = np.sort(np.concatenate(drawn))
    arrays |= {f"{split}_images": images[rows], f"{split}_labels": labels[rows]}
np.savez_compressed(TARGET, **arrays)
