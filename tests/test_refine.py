"""Refinement with real weights, on the embedded sample."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ANIMALS, cupl, refused, results, save_bank

import prompt_bank
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.refine.soft_labels import soft_labels

WRONG = "A leather handbag with a long strap."


@pytest.fixture
def clothes(shared_cache):
    names = open_dataset(DatasetSpec("sample")).classes
    forms = ["a grey photo of a {}.", "a product photo of a {}.", "a pixelated {} on black."]
    texts = {name: [form.format(name) for form in forms] for name in names}
    texts["sneaker"].append(WRONG)
    return save_bank(texts, dataset="sample")


def weights(path, name):
    (entry,) = (c for c in prompt_bank.load(path).classes if c.name == name)
    return {sentence.text: sentence.weight for sentence in entry.sentences}


def test_text_alone_discounts_a_sentence_about_another_class(clothes):
    cupl("refine bank.json --templates cifar10 --output child.json")
    own = weights("child.json", "sneaker")
    assert own[WRONG] < own["a grey photo of a sneaker."] / 10
    assert sum(list(own.values())[4:]) == 100 == sum(own.values()) / 2
    origin = prompt_bank.load("child.json").provenance
    assert origin.parent == prompt_bank.load("bank.json").digest and origin.images is None
    assert origin.clip["pretrained"] == "openai"

    cupl("export child.json --dataset sample --output stock")
    exported = json.loads(Path("stock/templates.json").read_text())["wds/sample"]["sneaker"]
    assert Counter(exported) == +Counter(own)


def test_unlabelled_images_help_and_are_declared(clothes):
    cupl("refine bank.json --images sample --templates cifar10 --output child.json")
    line = "eval --dataset sample --templates cifar10 --bank bank.json child.json --output"
    assert "child saw 500 unlabelled images\n" in cupl(f"{line} out --limit 300")
    assert results()["child"]["score"] > results()["bank"]["score"] + 0.02
    assert results()["bank"]["unlabelled_images"] == 0
    assert "500 of them scored here" in cupl(f"{line} seen --split train")
    cupl("refine child.json --templates cifar10 --output grandchild.json")
    assert prompt_bank.load("grandchild.json").provenance.images.count == 500


def test_equal_sizes_are_assumed_only_when_stated():
    random = np.random.default_rng(0)
    classes = torch.eye(32)[:5]
    labels = torch.tensor([0] * 180 + [1, 2, 3, 4] * 5)
    noise = torch.from_numpy(random.normal(0, 0.02, (200, 32))).float()
    images = torch.nn.functional.normalize(0.1 * classes[labels] + noise + torch.eye(32)[-1], dim=1)
    default, stated = (soft_labels(images, classes, balanced) for balanced in (False, True))
    assert default.evenness < 0.01 and (default.shares.argmax(1) == labels).float().mean() > 0.9
    assert stated.shares.mean(0)[0] < 0.4


def test_a_subset_of_classes_one_image_and_a_misplaced_flag(animals, tiny):
    save_bank(ANIMALS)
    Path("some.txt").write_text("Dog\ncat\n")
    for path in list(animals.glob("*/*"))[1:]:
        path.unlink()
    cupl("refine bank.json --classes some.txt --images animals --output child.json", tiny)
    assert prompt_bank.load("child.json").class_names == ["Dog", "cat"]
    assert sum(weights("child.json", "cat").values()) == 200
    assert "--images" in refused("refine bank.json --balanced --output child.json")
