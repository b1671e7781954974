"""`cupl classify`: its lines, its JSON and its CSV."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from banks import fitted_bank, save_tree
from helpers import ANIMALS, cupl, picture, predictions, refused, results, said, save_bank
from test_classifier import by_the_formula

from cupl_plugin.classifier import run

CLASSIFY = "classify animals --bank bank.json"


def labels(line, *more):
    return [json.loads(text) for text in cupl(f"{line} --json", *more).splitlines()]


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_a_flat_folder_and_names_give_a_csv_that_reads_back(tiny, monkeypatch):
    monkeypatch.setattr(run, "_FILES_AT_ONCE", 4)
    Path("photos").mkdir()
    for n, name in enumerate(["=1+1", "a, b", "é", *"bcdefgh"]):
        picture(n).save(f"photos/{name}.png")
    Path("names.json").write_text('["=cat", "@dog"]')
    printed = cupl("classify photos --classes names.json --output out/labels.csv", tiny)
    rows = rows_of("out/labels.csv")
    assert list(rows[0]) == ["image", "label", "probability", "status", "runner_up"]
    assert len(rows) == 10 and all(Path("out", row["image"]).is_file() for row in rows)
    assert all({row["label"], row["runner_up"]} == {"'=cat", "'@dog"} for row in rows)
    counts = [sum(row["status"] == s for row in rows) for s in ("sure", "doubtful", "unknown")]
    assert printed.splitlines()[-2].split() == ["(all)", "10", *map(str, counts)]
    text = Path("out/labels.csv").read_text().replace(",'=cat,0", ",'@dog,0")
    Path("out/fixed.csv").write_text(text.replace(",'@dog,0", ",'=cat,0", 3))
    read = json.loads(cupl("classes out/fixed.csv --json"))
    assert read == [{"name": "=cat", "images": 3}, {"name": "@dog", "images": 7}]


def test_corrected_labels_and_other_files_are_never_replaced(animals, tiny):
    line = f"classify animals --bank {save_bank(ANIMALS)} --output"
    cupl(f"{line} labels.csv", tiny)
    cupl("cache clear")
    cupl(f"{line} labels.csv", tiny)
    corrected = Path("labels.csv").read_text().replace(",cat,", ",lynx,").replace(",dog,", ",pug,")
    Path("labels.csv").write_text(corrected + "x.png,cat,,,\n")
    Path("mine.csv").write_text("a,b\n")
    assert "labels.csv was edited" in refused(f"{line} labels.csv", tiny)
    assert "mine.csv was not written by cupl" in refused(f"{line} mine.csv", tiny)
    assert "inside animals" in refused(f"{line} animals/labels.csv --force", tiny)
    assert Path("labels.csv").read_text().startswith(corrected)
    cupl(f"{line} labels.csv --force", tiny)
    assert len(rows_of("labels.csv")) == 15


def test_an_unreadable_file_leaves_no_half_csv_and_can_be_skipped(animals, tiny, monkeypatch):
    monkeypatch.setattr(run, "_FILES_AT_ONCE", 1)
    save_bank(ANIMALS)
    Path("animals/dog/bad.png").write_text("no image")
    assert "animals/dog/bad.png" in refused(f"{CLASSIFY} --output labels.csv", tiny)
    assert not list(Path().glob("*.csv")) and not list(Path().glob(".*.partial"))
    printed = said(f"{CLASSIFY} --output labels.csv --skip_unreadable", tiny)
    assert "skipped animals/dog/bad.png" in printed and len(rows_of("labels.csv")) == 15


def test_min_probability_moves_the_line_between_sure_and_doubtful(animals, tiny_dir):
    fitted_bank(f"local-dir:{tiny_dir}", familiar=sorted(animals.glob("*/*.png")))
    found = labels("classify animals --bank fitted.json --top 3")
    assert sum(entry["probability"] for entry in found[0]["top"]) == pytest.approx(1)
    line = sorted(one["probability"] for one in found)[9] - 1e-6
    moved = labels(f"classify animals --bank fitted.json --min_probability {line}")
    assert sorted(one["status"] for one in moved) == ["doubtful"] * 9 + ["sure"] * 6


def test_a_dataset_gives_its_classes_and_templates(animals, tiny):
    shutil.copytree("animals", "photos")
    data = f"--dataset animals --templates pets --bank {save_bank(ANIMALS)}"
    cupl(f"eval {data} --output out", tiny)
    found = labels(f"classify photos {data} --with_standard", tiny)
    assert [list(ANIMALS).index(one["label"]) for one in found] == predictions("bank+standard")
    assert results()["bank+standard"]["sentences"] == 5 + 3


def test_a_tree_is_explained_by_its_levels(animals, tiny):
    line = f"classify animals --bank {save_tree()} --top 2 --explain"
    found = labels(line, tiny)
    for one in found:
        cosines = [level["cosine"] for level in one["explanation"]["winner"]["levels"]]
        assert by_the_formula(cosines, 0.5, 0) == pytest.approx(one["top"][0]["score"], abs=1e-6)
    assert found[0]["explanation"]["winner"]["sentences"][0]["text"] in cupl(line, tiny)


def test_explanations_prefer_sentences_that_say_something(animals, tiny, tiny_dir):
    own = {text for texts in ANIMALS.values() for text in texts}
    fitted = fitted_bank(f"local-dir:{tiny_dir}")
    for flags in (f"{save_bank(ANIMALS)} --with_standard", fitted):
        for one in labels(f"classify animals --explain --bank {flags}", tiny):
            why = one["explanation"]
            shown = {s["text"] for case in ("winner", "runner_up") for s in why[case]["sentences"]}
            assert shown and shown <= own and why["fitted"] == (flags == fitted)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("animals", "pass a bank, --classes or both"),
        ("absent --bank bank.json", "no file or folder 'absent'"),
        ("empty --bank bank.json", "found no images in 'empty'"),
        ("animals --bank bank.json --class_names", "without --bank"),
        ("animals --bank bank.json --output labels.json", "must end in .csv"),
    ],
)
def test_bad_input_gets_its_cause(animals, line, cause):
    save_bank(ANIMALS)
    Path("empty").mkdir()
    assert cause in refused(f"classify {line}")
