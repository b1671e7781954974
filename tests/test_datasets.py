"""The sample, and the datasets and files of clip_benchmark."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from data_files import counted, opened, written
from helpers import ANIMALS, cupl, picture, predictions, refused, results, save_bank, save_folder

from cupl_plugin import stock
from cupl_plugin.datasets import catalogue
from prompt_bank import CuplError


def test_the_embedded_sample():
    for split, each in (("test", 100), ("train", 50)):
        assert (
            np.bincount(opened("sample", split=split).load_images().labels).tolist() == [each] * 10
        )


def test_a_torchvision_dataset_and_a_change_to_it(tiny):
    base = save_folder(Path("root/dtd/dtd/images"), ["banded", "dotted"], each=3).parent
    (base / "labels").mkdir()
    listed = [f"{name}/{n}.png" for name in ("banded", "dotted") for n in range(3)]
    for lines in (listed, listed[1:]):
        (base / "labels/test1.txt").write_text("\n".join(lines))
        cupl("eval --dataset dtd --dataset_root root --output out", tiny)
        assert (results()["standard"]["images"], results()["standard"]["sentences"]) == (
            len(lines),
            16,
        )
    (base / "images/dotted/1.png").write_text("no image")
    assert "dotted/1.png" in refused("eval --dataset dtd --dataset_root root --output out", tiny)


def test_an_imagenet_variant_in_another_language(tiny):
    save_folder(Path("sketch"), stock.imagenet_ids()[:3], each=2)
    dataset = opened("imagenet_sketch", root="sketch", language="it")
    assert (
        dataset.classes
        == stock.packaged_classes("imagenet1k", "it")
        != opened("imagenetv2").classes
    )
    assert dataset.templates == stock.packaged_templates("it")["imagenet1k"]
    Path("one.txt").write_text("una foto di {}")
    flags = "--dataset_root sketch --language it --templates one.txt --output out"
    cupl(f"eval --dataset imagenet_sketch {flags}", tiny)
    assert (results()["standard"]["language"], results()["standard"]["images"]) == ("it", 6)
    assert opened("sketch").classes == ["tench", "goldfish", "great white shark"]


def test_each_dataset_has_the_papers_metric():
    names = ["wds/vtab/pets", "fgvc_aircraft", "vtab/caltech101", "wds/vtab-flowers"]
    assert {catalogue.entry(name).metric for name in names} == {"mean_per_class_recall"}
    assert catalogue.entry("Kinetics-700").metric == "mean_acc1_acc5"
    assert catalogue.entry("dtd").metric == "acc1"


def test_a_limit_is_seeded_and_spread_over_the_classes():
    images = opened("sample").load_images()
    assert np.bincount(images.sample(30, 1).labels).tolist() == [3] * 10
    assert images.sample(30, 1).keys == images.sample(30, 1).keys != images.sample(30, 2).keys


def test_a_dataset_that_can_only_be_iterated(tiny, monkeypatch):
    """The shape of clip_benchmark's TFDS datasets, without TensorFlow."""

    class Stream(torch.utils.data.IterableDataset):
        classes, templates = ["cat", "dog"], ["a {c}"]

        def __iter__(self):
            return ((picture(n), n % 2) for n in range(5))

    monkeypatch.setattr(stock, "build_dataset", lambda *_: Stream())
    cupl("eval --dataset vtab/pets --output out", tiny)
    assert (results()["standard"]["images"], results()["standard"]["metric"]) == (
        5,
        "mean_per_class_recall",
    )


def test_listing_a_published_datasets_classes_downloads_nothing():
    assert counted("mnist") == dict.fromkeys("0123456789")
    assert counted("wds/vtab/caltech101") == dict.fromkeys(
        stock.packaged_classes("caltech101_vtab")
    )


def test_the_files_that_export_writes_for_the_stock_cli_serve_eval_too(animals, tiny):
    cupl(f"eval --dataset animals --bank {save_bank(ANIMALS)} --output out", tiny)
    cupl("export bank.json --dataset animals --output stock", tiny)
    flags = "--custom_template_file stock/templates.json"
    flags += " --custom_classname_file stock/classnames.json"
    cupl(f"eval --dataset animals {flags} --output custom", tiny)
    assert predictions("standard", "custom") == predictions("bank")
    assert results("custom")["standard"]["sentences"] == 5


def test_custom_files_are_looked_up_as_the_stock_cli_does():
    save_folder(Path("digits"), ["1", "2"], each=1)

    def sentences(templates, names=("one", "two")):
        written("t.json", json.dumps(templates))
        written("c.json", json.dumps({"digits": names}))
        custom = {"custom_template_file": "t.json", "custom_classname_file": "c.json"}
        return opened("digits", **custom).standard_sentences()

    assert sentences({"digits": ["a {c}"], "imagenet1k": ["b {c}"]}) == [["a one"], ["a two"]]
    assert sentences({"imagenet1k": ["b {c}"]}) == [["b one"], ["b two"]]
    assert sentences({"digits": {"Two": ["II"], "one": ["I", "1"]}}) == [["I", "1"], ["II"]]
    for arguments, cause in [
        ([{"pets": ["a {c}"]}], "no key 'digits'"),
        ([{"digits": {"one": ["I"]}}], "no sentences for 'two'"),
        ([{"digits": {"one": ["I"], "two": []}}], "no list of texts"),
        ([{"digits": ["a {c}"]}, ["one"]], "1 names, for 2 classes"),
    ]:
        with pytest.raises(CuplError, match=cause):
            sentences(*arguments)
