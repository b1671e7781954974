"""`cupl refine`: with real weights on the embedded sample, and its files with a tiny model."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import ANIMALS, bank_of, cupl, refused, results, said, save_bank, texts_of

import prompt_bank
from cupl_plugin.datasets import DatasetSpec, catalogue, open_dataset
from cupl_plugin.refine import fit_bank, refine
from cupl_plugin.settings import ClipSpec
from prompt_bank import CuplError, load
from prompt_bank.bank import LevelRule, Provenance

LABELS = "image,label\nanimals/cat/0.png,cat\nanimals/dog/0.png,Dog\nanimals/dog/1.png,\n"


@pytest.fixture(autouse=True)
def bank(shared_cache):
    save_bank(ANIMALS)
    Path("labels.csv").write_text(LABELS)


def seen(path):
    origin = load(path).provenance
    return [images.count if images else 0 for images in (origin.labelled, origin.images)]


def vectors(path):
    return [entry.vectors for entry in load(path).classes]


def test_unlabelled_images_help_and_are_declared():
    forms = ["a grey photo of a {}.", "a product photo of a {}.", "a pixelated {} on black."]
    names = open_dataset(DatasetSpec("sample")).classes
    save_bank({name: [form.format(name) for form in forms] for name in names}, dataset="sample")
    printed = cupl("refine bank.json --images sample --templates cifar10 --output child.json")
    assert "It saw 500 unlabelled images" in printed and load("child.json").fits[0].familiar
    line = "eval --dataset sample --split train --templates cifar10 --bank bank.json child.json"
    assert "500 of them scored here" in cupl(f"{line} --output out")
    assert results()["child"]["score"] > results()["bank"]["score"] + 0.02
    assert "child+standard" not in results()


def test_a_child_keeps_its_parents_sentences_and_gains_a_fit(tiny):
    cupl("refine bank.json --output child.json", tiny)
    child = load("child.json")
    assert texts_of("child.json") == ANIMALS and child.provenance.parent == load("bank.json").digest
    assert (child.format_version, len(child.fits), child.fits[0].familiar) == (2, 1, None)
    assert child.fits[0].sentences == child.sentences_digest and seen("child.json") == [0, 0]


def test_folder_names_and_repeated_files_change_nothing(animals, tiny):
    cupl("refine bank.json --images animals --balanced --output a.json", tiny)
    Path("flat").mkdir()
    for number, path in enumerate([*animals.glob("*/*"), animals / "cat/0.png"]):
        shutil.copy(path, f"flat/{7 * number % 16}.png")
    cupl("refine bank.json --images flat --balanced --output b.json", tiny)
    assert load("a.json").digest == load("b.json").digest and seen("b.json") == [0, 15]
    assert load("b.json").provenance.images.balanced


def test_labels_are_counted_validated_and_left_out_of_the_score(animals, tiny):
    printed = cupl("refine bank.json --images animals --labels labels.csv --output c.json", tiny)
    assert "Cross-validated accuracy" in printed and "on 2 labelled images" in printed
    assert seen("c.json") == [2, 13]
    cupl("eval --dataset animals --bank c.json --output out", tiny)
    assert results()["c"]["labelled_images"] == 2 == results()["standard"]["left_out"]


def test_several_files_of_labels_add_up_and_a_contradiction_is_named(animals, tiny):
    Path("more.csv").write_text("image,label\nanimals/cat/0.png,dog\nanimals/cat/1.png,cat\n")
    printed = said("refine bank.json --labels labels.csv --labels more.csv --output c.json", tiny)
    assert seen("c.json") == [3, 0] and "cat/0.png has another label" in printed


def test_a_child_as_parent_forgets_nothing(animals, tiny):
    cupl("refine bank.json --images animals --balanced --output child.json", tiny)
    assert "fitted vectors" in said("refine child.json --labels labels.csv --output a.json")
    assert seen("a.json") == [2, 13] and load("a.json").provenance.images.balanced
    cupl("refine child.json --output b.json")
    assert load("b.json").fits[0].scale == load("child.json").fits[0].scale
    # With all its images at hand again, nothing is learned twice.
    cupl("refine child.json --images animals --balanced --output c.json")
    assert load("c.json").digest == load("child.json").digest


def test_a_second_model_adds_a_fit(tiny, other_tiny):
    cupl("refine bank.json --output one.json", tiny)
    cupl("refine one.json --output two.json", other_tiny)
    assert [own[:1] for own in vectors("two.json")] == vectors("one.json")
    models = [ClipSpec(flag.partition("=")[2]) for flag in (tiny, other_tiny)]
    assert fit_bank("both", load("bank.json"), models=models).digest == load("two.json").digest


def test_the_parents_templates_and_language_are_used_and_passed_on(tiny):
    settings = {"templates": "imagenet1k", "language": "it", "wordnet_ids": {"n02121808": "cat"}}
    origin = Provenance(settings=settings | {"samples": 3}, seed=2, llm="hf:x")
    save_bank(ANIMALS, "own.json", dataset="pets", provenance=origin)
    Path("it.json").write_text(json.dumps(catalogue.standard_templates("imagenet1k", "it")))
    for flags, name in [("", "child"), ("--templates it.json", "same"), ("--language en", "en")]:
        cupl(f"refine own.json {flags} --output {name}.json", tiny)
    assert vectors("child.json") == vectors("same.json") != vectors("en.json")
    kept = load("child.json").provenance
    assert (kept.settings, kept.seed, kept.llm) == (settings, 2, "hf:x")


@pytest.mark.parametrize("names", [["Dog", "cat"], ["cat"]])
def test_some_classes_of_a_hierarchy_and_one_image(animals, tiny, names):
    tree = bank_of(ANIMALS, hierarchy=LevelRule())
    tree.classes[0].sentences[1].level = 1
    prompt_bank.save(tree, "tree.json")
    Path("some.txt").write_text("\n".join(names))
    Path("one.csv").write_text("image,label\nanimals/cat/0.png,cat\n")
    for flags in ("--images animals/cat/1.png", "--labels one.csv"):
        cupl(f"refine tree.json --classes some.txt {flags} --output child.json", tiny)
        assert load("child.json").class_names == names and not load("child.json").hierarchy


def test_unreadable_images_stop_it_unless_skipped(animals, tiny):
    (animals / "cat/bad.png").write_text("no picture")
    line = "refine bank.json --images animals --output child.json"
    assert "cat/bad.png" in refused(line, tiny) and not Path("child.json").exists()
    assert "skipped cat/bad.png" in said(line, "--skip_unreadable", tiny)
    assert seen("child.json") == [0, 15]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--output bank.json", "that this command reads"),
        ("--output ./bank.json --force", "that this command reads"),
        ("--labels labels.csv --output labels.csv --force", "that this command reads"),
        ("--images animals --output animals/cat/child.json", "inside animals"),
        ("--output other.json", "holds another bank"),
        ("--output labels.csv", "not a readable bank"),
        ("--balanced --output child.json", "--images"),
        ("--images '' --output child.json", "one is empty"),
        ("--labels odd.csv --output child.json", "'wolf'"),
    ],
)
def test_a_bad_request_is_refused_before_a_model_is_sought(animals, flags, cause):
    save_bank(ANIMALS, "other.json", name="other")
    Path("odd.csv").write_text("image,label\nanimals/cat/0.png,wolf\n")
    before = {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()}
    assert cause in refused(f"refine bank.json --model nothing {flags}")
    assert before == {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()}


def test_an_earlier_child_is_replaced_but_not_by_its_own_child(tiny_dir):
    clip = ClipSpec(f"local-dir:{tiny_dir}")
    for _ in range(2):
        child = refine(load("bank.json"), "child.json", clip=clip, templates=["a {c}."])
    assert load("child.json").digest == child.digest
    with pytest.raises(CuplError, match="is the parent"):
        refine(child, "child.json", clip=clip)
