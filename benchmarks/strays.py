"""What `lint --fix` does to top-1, with and without --model, and how many planted strays it finds.

python benchmarks/strays.py DATASET BANK [--split test]
"""

import argparse
import random

import numpy as np

from cupl_plugin.classifier.rules import mean_vector, unit
from cupl_plugin.classifier.strays import strays_of
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.settings import ClipSpec
from prompt_bank import Sentence, lint, load
from prompt_bank.matching import match

# None of these served to choose the thresholds.
NONSENSE = [
    "A {} is a kind of medieval tax.",
    "A {} is a spicy sauce for noodles.",
    "The {} is a theorem about prime numbers.",
    "A {} is a brass instrument with three valves.",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset")
parser.add_argument("bank")
parser.add_argument("--split", default="test")
arguments = parser.parse_args()

clip, chance = ClipSpec(), random.Random(0)
encoder, dataset = (
    Encoder(clip),
    open_dataset(DatasetSpec(arguments.dataset, split=arguments.split)),
)
images, vectors = encoder.images(dataset.load_images())
published = load(arguments.bank)
published.classes = match(published, dataset.names)


def top1(bank):
    table = encoder.sentences(s.text for entry in bank.classes for s in entry.sentences)
    means = unit(np.stack([mean_vector(entry.counted(), table) for entry in bank.classes]))
    return 100 * np.mean((vectors @ means.T).argmax(1) == images.labels)


spoilt, planted = published.model_copy(deep=True), {"another class's": set(), "nonsense": set()}
for entry in spoilt.classes:
    others = [s.text for c in published.classes if c.name != entry.name for s in c.sentences]
    nonsense = [form.format(entry.name) for form in chance.sample(NONSENSE, 2)]
    for kind, texts in zip(planted, (chance.sample(others, 2), nonsense), strict=True):
        entry.sentences += [Sentence(text=text) for text in texts]
        planted[kind] |= {(entry.name, text) for text in texts}

for label, bank in (("as published", published), ("with 4 strays a class", spoilt)):
    strays = strays_of(bank, clip)
    scores = map(top1, (bank, lint.fix(bank, "plain"), lint.fix(bank, "strict", strays)))
    print(f"{label}: {len(strays)} of {bank.sentence_count} flagged")
    print("  top-1 {:.2f}, after --fix {:.2f}, with --model {:.2f}".format(*scores))
for kind, wanted in planted.items():
    found = wanted & {(stray.class_name, stray.text) for stray in strays}
    print(f"{kind}: found {len(found)} of {len(wanted)}")
