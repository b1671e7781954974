"""Time the running-average score against a per-class, per-sentence loop, on random vectors."""

import resource

import numpy as np
from timing import timed

from cupl_plugin.classifier.rules import LevelScorer, in_chunks, unit
from prompt_bank.bank import LevelRule

IMAGES, CLASSES, SENTENCES, WIDTH = 50_000, 1000, 5, 512
random = np.random.default_rng(0)
images = unit(random.standard_normal((IMAGES, WIDTH), np.float32))
trees = [
    unit(random.standard_normal((depth, SENTENCES, WIDTH), np.float32))
    for depth in random.integers(1, 11, CLASSES)
]


def vectorised():
    score = LevelScorer([tree.mean(1) for tree in trees], LevelRule())
    return np.concatenate([scores.argmax(1) for _, scores in in_chunks(score, images)])


def looped(batch):
    """A class at a time, with a cosine for every sentence."""
    columns = []
    for tree in trees:
        q = (tree.reshape(-1, WIDTH) @ batch.T).reshape(len(tree), SENTENCES, -1).mean(1)
        if len(q) > 1:
            counted = np.vstack([np.ones(len(batch), bool), np.diff(q[1:], axis=0) > 0]).cumprod(0)
            q[0] = 0.5 * q[0] + 0.5 * (q[1:] * counted).sum(0) / counted.sum(0)
        columns.append(q[0])
    return np.argmax(columns, 0)


our_time, ours = timed(vectorised)
memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
their_time, theirs = timed(lambda: np.concatenate(list(map(looped, np.split(images, 10)))))
print(
    f"cupl {our_time:.1f} s ({memory:.2f} GB), loop {their_time:.1f} s, "
    f"{their_time / our_time:.1f}x, same answer on {(ours == theirs).mean():.3%}"
)
