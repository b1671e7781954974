import json
from pathlib import Path

import pytest
from helpers import ANIMALS, bank_of, cupl, refused, said, save_bank, texts_of
from vectors import fitted, packed

import prompt_bank
from cupl_plugin.datasets import classes_of
from prompt_bank import CuplError, Provenance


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
    assert [entry.name for entry in classes_of(name, column).names] == ["cat", "red fox"]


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
        classes_of(name)


def test_marks_and_numbers_that_belong_to_names_stay():
    Path("c.csv").write_text("name\nfox; red\ncafe\u0301\xa0bar\n", encoding="utf-8")
    assert [entry.name for entry in classes_of("c.csv").names] == ["fox; red", "café bar"]
    Path("c.txt").write_text("1 euro\n2 euro\n")
    assert [entry.name for entry in classes_of("c.txt").names] == ["1 euro", "2 euro"]


def test_diff():
    save_bank(ANIMALS, "old.json")
    new = bank_of({"cat": ["A cat is small.", "It purrs."], "dog": ANIMALS["dog"], "owl": ["Hoo."]})
    new.classes[1].sentences[0].weight, new.provenance.seed = 2, 7
    prompt_bank.save(new, "new.json")
    assert cupl("diff old.json new.json").splitlines() == [
        "classes: 3 -> 3 (1 added, 1 removed, 2 changed)",
        "sentences: 5 -> 4 (2 added, 3 removed, 1 changed)",
        "",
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


def test_show_and_diff_make_sense_of_vectors():
    old, new = fitted(), fitted()
    new.classes[0].vectors = [packed(1, 1)]
    for name, bank in (("plain", bank_of(ANIMALS)), ("old", old), ("new", new)):
        prompt_bank.save(bank, f"{name}.json")
    shown = json.loads(cupl("show old.json --json"))
    assert (shown["kind"], shown["fits"]["ViT-B-32 openai"]["temperature"]) == ("fitted", 0.025)
    assert "fitted to: no model -> ViT-B-32 openai" in cupl("diff plain.json old.json")
    changes = cupl("diff old.json new.json")
    assert "vectors: 1 turned, by 45° on average" in changes and "cat: turned 45°" in changes
    assert packed(1, 0) not in cupl("show old.json") + changes


def test_fitted_vectors_survive_a_fix_and_an_edit_is_said_to_do_nothing():
    bank = fitted(ANIMALS | {"dog": ["Barks.", "barks."]})
    prompt_bank.save(bank, "bank.json")
    assert "keeps its fitted vectors" in said("lint bank.json --fix")
    assert cupl("lint bank-clean.json") == "Nothing found.\n"
    kept = [entry.vectors for entry in prompt_bank.load("bank-clean.json").classes]
    assert kept == [entry.vectors for entry in bank.classes]

    edited = Path("bank.json").read_text().replace("whiskers", "paws")
    Path("bank.json").write_text(edited.replace(packed(0, 1), packed(1, 0)))
    assert "score in place of its sentences" in said("seal bank.json")
    cupl("lint bank.json --fix")
    counts = json.loads(refused("lint bank-clean.json --json"))["counts"]
    assert counts == {"edited-after-fitting": 1, "shared-vector": 1}


def test_a_later_banks_classes_replace_an_earlier_ones():
    settings = {"templates": "pets", "language": "en", "samples": 3}
    save_bank(ANIMALS, "a.json", provenance=Provenance(llm="hf:/home/ann/m", settings=settings))
    save_bank({"owl": ["Hoo."], "Red_Fox": ["Sly."]}, "b.json", provenance={"llm": "openai:x"})
    save_bank({"owl": ["Wise."]}, "c.json")
    for _ in range(2):
        printed = cupl("merge a.json b.json c.json --output all.json")
    assert printed.startswith("replaced: red fox, owl\nadded: owl\n")
    expected = ANIMALS | {"red fox": ["Sly."], "owl": ["Wise."]}
    assert list(texts_of("all.json").items()) == list(expected.items())
    origin = prompt_bank.load("all.json").provenance
    assert (origin.llm, origin.settings["templates"]) == ("hf:m, openai:x", "pets")
    assert origin.parent == prompt_bank.load("a.json").digest


def test_merged_hierarchies_say_whom_each_class_was_written_against():
    for name, classes in (("a", ANIMALS), ("b", {"cat": ["Purrs."], "owl": ["Hoo."]})):
        save_bank(classes, f"{name}.json", hierarchy={}, tree=[{"depth": 1, "classes": [*classes]}])
    cupl("merge a.json b.json --output all.json")
    groups = [group.classes for group in prompt_bank.load("all.json").tree]
    assert groups == [["dog", "red fox"], ["cat", "owl"]]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (fitted(), "merge its parent"),
        (bank_of(ANIMALS, hierarchy={}), "different rules"),
        (bank_of([("cat", ["One."]), ("cat", ["Two."])]), "twice in one bank"),
    ],
)
def test_banks_that_cannot_be_merged(other, message):
    save_bank(ANIMALS, "a.json")
    prompt_bank.save(other, "b.json")
    for pair in ("a.json b.json", "b.json a.json"):
        assert message in refused(f"merge {pair} --output all.json")
    assert not Path("all.json").exists()


@pytest.mark.parametrize(
    "command",
    [
        "import in.json --format cupl --dataset animals",
        "lint bank.json --fix",
        "merge bank.json bank.json",
    ],
)
def test_only_a_commands_own_earlier_output_is_replaced(command):
    Path("in.json").write_text(json.dumps(ANIMALS))
    Path("boats.txt").write_text('{"ketch": ["Two masts."]}')
    save_bank(ANIMALS)
    cupl("import boats.txt --format cupl --dataset animals --output boats.json")
    paid = ANIMALS | {"dog": ["Paid for."]}
    save_bank(paid, "paid.json", name="paid", provenance={"recipe": "full"})
    source = command.split()[1]
    Path("link.json").symlink_to(source)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for output, cause in {
        "boats.json": "holds another bank",
        "paid.json": "holds another bank",
        "boats.txt": "not a readable bank",
        f"{source} --force": "this command reads",
        "link.json --force": "this command reads",
        ". --force": "not a plain file",
    }.items():
        assert cause in refused(f"{command} --output {output}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    for output in ("new.json", "new.json", "boats.json --force"):
        cupl(f"{command} --output {output}")
    assert texts_of("new.json") == texts_of("boats.json") == ANIMALS


def test_a_fix_replaces_the_first_releases_fix_of_a_refined_bank():
    parent = bank_of(ANIMALS, provenance={"recipe": "refine", "llm": "hf:../home/ann/m"})
    prompt_bank.save(parent, "bank.json")
    origin = parent.provenance.model_copy(update={"parent": parent.digest})
    save_bank(ANIMALS, "bank-clean.json", name="bank-clean", provenance=origin)
    cupl("lint bank.json --fix")
    assert prompt_bank.load("bank-clean.json").provenance.llm == "hf:m"


def test_control_codes_never_reach_the_terminal():
    trick = "\x1b]0;x\x07\x9b\u202e[red]"
    save_bank({trick: ["", trick]}, name=trick)
    save_bank(ANIMALS, "other.json")
    printed = cupl("show bank.json") + refused("lint bank.json") + cupl("diff other.json bank.json")
    assert "[red]" in printed
    assert not set(printed) & set("\x1b\x07\x9b\u202e")
