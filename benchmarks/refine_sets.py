"""The datasets of the refinement benchmarks, as vectors that the product's own fit takes."""

import argparse
from dataclasses import replace

import numpy as np

import prompt_bank
from cupl_plugin.classifier import fits
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.refine.examples import UNLABELLED, Encoded
from cupl_plugin.refine.lesson import Lesson
from cupl_plugin.refine.text import from_text
from cupl_plugin.settings import ClipSpec
from prompt_bank.matching import match

NONE = np.array([], int)


def parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sets", nargs="+", metavar="DATASET=BANK[=TEMPLATES]")
    parser.add_argument("--model")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--limit", type=int, help="Images a split, drawn across the classes.")
    parser.add_argument("--held_out", action="store_true", help="Score a quarter of `train`.")
    return parser


class Data:
    def __init__(self, written, encoder, limit, held_out):
        name, bank, *templates = written.split("=")
        spec = DatasetSpec(name, split="train", templates=next(iter(templates), None))
        dataset, self.encoder = open_dataset(spec), encoder
        self.name, self.count = dataset.name, len(dataset.classes)
        classes = match(prompt_bank.load(bank), dataset.names)
        self.start = from_text(classes, dataset.templates, encoder)
        self.pool, self.labels = self._encoded(spec, limit)
        if held_out:
            parts = self.by_class(np.random.default_rng(0))
            rows = np.concatenate([own[: len(own) // 4] for own in parts])
            self.test, self.truth = self.pool[rows], self.labels[rows]
            self.pool, self.labels = np.delete(self.pool, rows, 0), np.delete(self.labels, rows)
        else:
            self.test, self.truth = self._encoded(replace(spec, split="test"), limit)

    def _encoded(self, spec, limit):
        images = open_dataset(spec).load_images()
        images, vectors = self.encoder.images(images.sample(limit, 0) if limit else images)
        by_hash = sorted(range(len(images)), key=images.keys.__getitem__)  # As `refine` reads them.
        return vectors[by_hash], images.labels[by_hash].astype(int)

    def by_class(self, random):
        return [random.permutation(np.flatnonzero(self.labels == c)) for c in range(self.count)]

    def lesson(self, unlabelled=NONE, labelled=NONE, balanced=False, more=()):
        vectors = np.vstack([self.pool[labelled], self.pool[unlabelled], *more])
        labels = np.full(len(vectors), UNLABELLED)
        labels[: len(labelled)] = self.labels[labelled]
        return Lesson(self.start, Encoded(vectors, labels, []), self.encoder, balanced)

    def right(self, vectors):
        stored = fits.unpack(map(fits.pack, vectors))
        stored /= np.linalg.norm(stored, axis=1, keepdims=True)
        return (self.test @ stored.T).argmax(1) == self.truth

    def accuracy(self, vectors):
        return 100 * self.right(vectors).mean()

    def recalls(self, vectors):
        return 100 * np.bincount(self.truth, self.right(vectors)) / np.bincount(self.truth)


def read_sets(args):
    encoder = Encoder(ClipSpec(args.model))
    return [Data(written, encoder, args.limit, args.held_out) for written in args.sets]
