"""A made-up ImageNet whose vectors are already cached, for timing all that follows the model.

Usage: synthetic.py FOLDER IMAGES. It makes FOLDER/images and FOLDER/cache. Accuracies on it
mean nothing.
"""

import io
import os
import sys
from pathlib import Path

import numpy as np
from made_up import CUPL_PROMPTS
from PIL import Image

from cupl_plugin import stock
from cupl_plugin.cache import Store
from cupl_plugin.classifier.rules import unit
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.settings import ClipSpec
from prompt_bank.importers import import_bank
from prompt_bank.matching import match


def build(folder, count):
    random, encoder = np.random.default_rng(0), Encoder(ClipSpec())
    photos = [io.BytesIO() for _ in range(50)]
    for photo in photos:
        blocks = random.integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(blocks).resize((64, 64)).save(photo, "jpeg")
    for n, name in enumerate(stock.imagenet_ids()):
        (folder / name).mkdir(parents=True)
        for k in range(n, count, 1000):
            (folder / name / f"{k}.jpg").write_bytes(photos[k % 49].getvalue() + b"%d" % k)

    dataset = open_dataset(DatasetSpec(str(folder)))
    images, centres = dataset.load_images(), random.standard_normal((1000, 512), np.float32)
    for start in range(0, count, 10_000):
        labels = images.labels[start : start + 10_000]
        vectors = unit(centres[labels] + 6 * random.standard_normal((len(labels), 512), np.float32))
        keys = encoder._keys(images.decoder, images.keys[start : start + 10_000])
        Store("images").put(zip(keys, map(bytes, vectors), strict=True))
    entries = match(import_bank(CUPL_PROMPTS, "clip_benchmark", "imagenet1k"), dataset.classes)
    for centre, entry, standard in zip(centres, entries, dataset.standard_sentences(), strict=True):
        texts = [*standard, *(sentence.text for sentence in entry.sentences)]
        vectors = unit(centre + 4 * random.standard_normal((len(texts), 512), np.float32))
        keys = encoder._keys(None, map(str.encode, texts))
        rows = np.pad(vectors, ((0, 0), (0, 1)))
        Store("sentences").put(zip(keys, map(bytes, rows), strict=True))


if __name__ == "__main__":
    # A cache of its own: these vectors are false.
    os.environ["CUPL_CACHE_DIR"] = str(Path(sys.argv[1], "cache"))
    build(Path(sys.argv[1], "images"), int(sys.argv[2]))
