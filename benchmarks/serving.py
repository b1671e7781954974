"""`Classifier.predict` against a plain open_clip call, in turns, on pictures in memory."""

import argparse
import statistics

import numpy as np
import open_clip
import torch
from PIL import Image
from timing import timed

from cupl_plugin import DEFAULT_MODEL, DEFAULT_PRETRAINED, Classifier, stock

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rounds", type=int, default=3)
rounds = parser.parse_args().rounds

classifier = Classifier.from_classes(stock.packaged_classes("imagenet1k")[::100])
model, _, transform = open_clip.create_model_and_transforms(DEFAULT_MODEL, DEFAULT_PRETRAINED)
model, weights = model.eval(), torch.from_numpy(classifier.rule.vectors).T
blocks = np.random.default_rng(0).integers(256, size=(64, 12, 16, 3), dtype=np.uint8)
pictures = [Image.fromarray(block).resize((500, 375)) for block in blocks]


@torch.no_grad()
def plain(images):
    vectors = model.encode_image(torch.stack(list(map(transform, images))), normalize=True)
    return [classifier.classes[n] for n in (100 * vectors @ weights).softmax(-1).argmax(-1)]


def ours(images):
    return [found.label for found in classifier.predict(images)]


for size, repeats in ((1, 10 * rounds), (64, rounds)):
    some = pictures[:size]
    assert plain(some) == ours(some)
    times = [
        [timed(lambda f=f, some=some: f(some))[0] for f in (plain, ours)] for _ in range(repeats)
    ]
    theirs, mine = map(statistics.median, zip(*times, strict=True))
    print(f"{size} at once: open_clip {theirs:.3f} s, cupl {mine:.3f} s, {theirs / mine:.2f}x")
