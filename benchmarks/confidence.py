"""Calibration, the share of sure labels, and how well foreign images are told from one's own.

python benchmarks/confidence.py DATASET=BANK... [--alike DATASET,DATASET]

Each dataset's images are foreign to the other banks, unless --alike names the two together.
"""

import argparse

import numpy as np

import prompt_bank
from cupl_plugin.classifier.choice import chosen_row
from cupl_plugin.classifier.confidence import calibration_error
from cupl_plugin.classifier.model import Classifier
from cupl_plugin.datasets import open_dataset
from cupl_plugin.settings import ClipSpec, DatasetSpec

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pairs", nargs="+")
parser.add_argument("--alike", action="append", default=[])
parser.add_argument("--split", default="test")
given = parser.parse_args()
alike = [set(names.split(",")) for names in given.alike]

sets = {}
for pair in given.pairs:
    name, _, path = pair.partition("=")
    spec = DatasetSpec(name, split=given.split)
    classifier = Classifier.of(chosen_row(prompt_bank.load(path), data=spec), ClipSpec())
    sets[name] = classifier, *classifier.encoder.images(open_dataset(spec).load_images())

print("top-1, calibration error, sure, sure and right, own unknown, foreign unknown (%)")
table = []
for name, (classifier, images, vectors) in sets.items():
    found = list(classifier.ranked(vectors, 1))
    right = np.array([one.order[0] for one in found]) == images.labels
    stated = np.array([one.probabilities[0] for one in found])
    status = np.array([one.status for one in found])
    others = [other for other in sets if other != name and {name, other} not in alike]
    foreign = [classifier.is_unknown(sets[other][2]).mean() for other in others]
    sure = status == "sure"
    table.append(
        [right.mean(), calibration_error(stated, right), sure.mean(), right[sure].mean()]
        + [(status == "unknown").mean(), np.mean(foreign or np.nan)]
    )
    print(*(f"{100 * value:6.1f}" for value in table[-1]), name)
print(*(f"{100 * value:6.1f}" for value in np.mean(table, 0)), "mean")
