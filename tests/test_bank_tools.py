import json
from pathlib import Path

import pytest
from helpers import ANIMALS, bank_of, cupl, refused, save_bank, texts_of

import prompt_bank
from prompt_bank import CuplError
from prompt_bank.classfile import read_classes


def imported(content, format, dataset="d"):
    Path("in.json").write_text(content if isinstance(content, str) else json.dumps(content))
    cupl(
        f"import {Path('in.json').resolve()} --format {format} --dataset {dataset} --output b.json"
    )
    return prompt_bank.load("b.json")


def test_import_is_faithful_and_keeps_no_path(tmp_path):
    messy = {"b": [" x ", "", ".", " x "], "a": []}
    imported(messy, "cupl")
    assert list(texts_of("b.json").items()) == list(messy.items())
    assert str(tmp_path) not in Path("b.json").read_text()
    assert imported('{"a": ["1"], "a": ["2"]}', "cupl").class_names == ["a", "a"]


def test_import_of_clip_benchmark_files_takes_only_the_named_dataset():
    imported({"imagenet1k": {"x": ["y"]}, "pets": ANIMALS}, "clip_benchmark", "wds/vtab/pets")
    assert texts_of("b.json") == ANIMALS
    assert "'pets'" in refused("import in.json --format clip_benchmark --dataset dtd --output c")


def test_import_of_descriptors_trees_and_articles():
    assert imported({"hen": ["a comb", "is small"]}, "descriptors").hierarchy
    assert texts_of("b.json") == {"hen": ["hen, which has a comb", "hen, which is small"]}
    levels = imported({"hen": [["a", "b"], ["c"], ["c"]]}, "tree").classes[0].levels()
    assert [[s.text for s in level] for level in levels] == [["a", "b"], ["c"], ["c"]]
    imported(
        {"dog": ["St. Bernard\n\nThe St. Bernard is big. It drools.", "x"], "yeti": ""}, "articles"
    )
    assert texts_of("b.json") == {"dog": ["The St. Bernard is big."], "yeti": ["yeti"]}


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("c.txt", "cat\nred fox\n", None),
        ("c.txt", "\ufeffcat\r\n\r\n  red fox \r\n\r\n", None),
        ("c.txt", "n02121620 cat, true cat\nn02119022 red fox, Vulpes vulpes", None),
        ("c.txt", "1 001.cat\n2 002.red fox\n", None),
        ("c.txt", "0: cat\n1: red fox\n", None),
        ("C.CSV", "\ufeffID;Class Name\r\n1;cat\r\n;\r\n2;red fox\r\n", None),
        ("c.csv", 'sep=;\nlabel;name\n0;"cat"\n1; red fox\n', None),
        ("c.tsv", "Animal\tnote\ncat\ta, b\nred fox\t\n", "animal"),
        ("c.csv", "cat\nred fox\n", "1"),
        ("c.json", '\ufeff["cat", "red fox"]', None),
        ("c.json", '{"1": "red fox", "0": "cat"}', None),
    ],
)
def test_class_files_as_people_save_them(name, content, column):
    Path(name).write_bytes(content.encode())
    assert [entry.name for entry in read_classes(name, column)] == ["cat", "red fox"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", b"breed\npug\n", "--column"),
        ("c.csv", b"class,name\nbird,hen\n", "--column"),
        ("c.csv", b"name\nfox, red\ncat\n", "extra cells"),
        ("c.txt", b"\x1b[32mcat\ndog", "no class name"),
        ("c.csv", b"file,label\n" + b"1.jpg,cat\n" * 9, "each class once"),
        ("c.txt", b"cat, dog, fox", "its own line"),
        ("c.txt", b"class\ncat\n", "a heading or a class"),
        ("c.txt", "cat\ndog".encode("utf-16"), "UTF-8"),
        ("c.txt", "cat\ndog".encode("utf-16-le"), "UTF-8"),
        ("c.txt", b"\n\n", "0 classes"),
    ],
)
def test_an_ambiguous_class_file_is_named(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(CuplError, match=message):
        read_classes(name)


def test_marks_and_numbers_that_belong_to_names_stay():
    Path("c.csv").write_text("name\nfox; red\ncafe\u0301\xa0bar\n", encoding="utf-8")
    assert [entry.name for entry in read_classes("c.csv")] == ["fox; red", "café bar"]
    Path("c.txt").write_text("1 euro\n2 euro\n")
    assert [entry.name for entry in read_classes("c.txt")] == ["1 euro", "2 euro"]


def test_diff():
    save_bank(ANIMALS, "old.json")
    new = bank_of({"cat": ["A cat is small.", "It purrs."], "dog": ANIMALS["dog"], "owl": ["Hoo."]})
    new.classes[1].sentences[0].weight, new.provenance.seed = 2, 7
    prompt_bank.save(new, "new.json")
    assert cupl("diff old.json new.json").splitlines() == [
        "seed: None -> 7",
        "+ class owl",
        "- class red fox",
        "cat",
        "  - A cat has whiskers.",
        "  + It purrs.",
        "dog",
        "  ~ A dog has a wet nose. (weight 1 -> 2)",
    ]
    assert json.loads(cupl("diff old.json old.json --json"))["same_digest"]


def test_lint_finds_and_fixes():
    save_bank([("cat", ["Fur.", "", " .", "fur. ", "word " * 80]), ("Cat", ["Paws."])])
    counts = json.loads(cupl("lint bank.json --json", status=1))["counts"]
    assert counts == {
        "shared-name": 2,
        "empty": 1,
        "punctuation-only": 1,
        "repeated": 1,
        "over-long": 1,
    }
    cupl("lint bank.json --fix")
    assert texts_of("bank-clean.json")["cat"] == ["Fur.", " ".join(["word"] * 75)]
    assert (
        prompt_bank.load("bank-clean.json").provenance.parent
        == prompt_bank.load("bank.json").digest
    )


def test_control_codes_never_reach_the_terminal():
    trick = "\x1b]0;x\x07\x9b\u202e[red]"
    save_bank({trick: ["", trick]}, name=trick)
    save_bank(ANIMALS, "other.json")
    printed = cupl("show bank.json") + refused("lint bank.json") + cupl("diff other.json bank.json")
    assert "[red]" in printed
    assert not set(printed) & set("\x1b\x07\x9b\u202e")
