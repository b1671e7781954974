"""Refine a bank on a dataset's `train` split and score it on `test`, also with skewed images.

Labels are used only to draw the skewed sets and to score. Each skewed fit is scored twice: on the
whole test split, and with its classes weighted as in the images that it saw.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import prompt_bank
from cupl_plugin.classifier import prompt_sets
from cupl_plugin.classifier.rules import scorer
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.encode.identity import ClipSpec
from cupl_plugin.refine import refine, weighting
from prompt_bank.matching import match

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bank")
parser.add_argument("--dataset", required=True)
parser.add_argument("--dataset_root")
parser.add_argument("--templates")
args = parser.parse_args()

spec = DatasetSpec(args.dataset, args.dataset_root, templates=args.templates)
train, dataset, encoder = replace(spec, split="train"), open_dataset(spec), Encoder(ClipSpec())
bank, count = prompt_bank.load(args.bank), len(dataset.classes)
test, test_vectors = encoder.images(dataset.load_images())
pool, pool_vectors = encoder.images(open_dataset(train).load_images())
parent, standard = match(bank, dataset.classes), prompt_sets.standard(dataset).classes
table = encoder.sentences(s.text for entry in parent + standard for s in entry.sentences)


def recall(predictions):
    return 100 * np.bincount(test.labels, predictions == test.labels) / np.bincount(test.labels)


def recall_of(classes):
    return recall(scorer(classes, None, table)(test_vectors).argmax(1))


print(f"standard {recall_of(standard).mean():.2f}, parent {recall_of(parent).mean():.2f}")
modes = {
    "text only": {},
    "images": {"images": train},
    "balanced": {"images": train, "balanced": True},
}
with tempfile.TemporaryDirectory() as folder:
    for name, mode in modes.items():
        shared = {"class_names": dataset.classes, "templates": dataset.templates}
        child = refine(bank, Path(folder, "child.json"), **shared, **mode)
        print(f"{name} {recall_of(child.classes).mean():.2f}")

candidates = weighting.Candidates(parent, dataset.standard_sentences(), table)
skews = {
    "50:1 long tail": 50.0 ** -np.linspace(0, 1, count),
    "a tenth of the classes": (np.arange(count) < max(1, count // 10)) * 1.0,
    "100 images": np.ones(count),
}
for name, sizes in skews.items():
    gains = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        shares = random.permutation(sizes)
        own = [random.permutation(np.flatnonzero(pool.labels == c)) for c in range(count)]
        rows = np.concatenate(
            [r[: int(np.ceil(len(r) * s))] for r, s in zip(own, shares, strict=True)]
        )
        rows = random.permutation(rows)[: 100 if name == "100 images" else None]
        fitted = candidates.vectors(weighting.from_images(candidates, pool_vectors[rows], False))
        gain = recall((test_vectors @ fitted.numpy().T).argmax(1)) - recall_of(parent)
        gains.append([gain.mean(), np.average(gain, weights=shares)])
    whole, alike = np.mean(gains, 0)
    print(f"{name}: {whole:+.2f} over the parent on all classes, {alike:+.2f} weighted alike")
