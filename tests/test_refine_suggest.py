"""`cupl suggest`, and the way from its file to `--labels`."""

import csv
import shutil
from pathlib import Path

import pytest
from helpers import ANIMALS, cupl, picture, refused, results, said, save_bank

from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.datasets.sources.webdataset import write_webdataset
from prompt_bank import load

SUGGEST = "suggest bank.json --images animals"


@pytest.fixture(autouse=True)
def bank(shared_cache, animals):
    save_bank(ANIMALS)


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def fill_in(path):
    Path(path).write_text(Path(path).read_text().replace(",,", ",cat,"))


def test_its_file_once_filled_in_is_labels_and_a_second_round_picks_others(tiny):
    cupl(f"{SUGGEST} --count 4 --output lists/todo.csv", tiny)
    first = rows_of("lists/todo.csv")
    assert [list(row) for row in first] == [["image", "label", "guess"]] * 4
    assert all(Path("lists", row["image"]).is_file() and not row["label"] for row in first)
    assert {row["guess"] for row in first} <= set(ANIMALS)
    fill_in("lists/todo.csv")
    printed = said(f"{SUGGEST} --labels lists/todo.csv --count 99 --output lists/more.csv", tiny)
    assert "Only 11 images" in printed
    assert len({row["image"] for row in first + rows_of("lists/more.csv")}) == 15
    fill_in("lists/more.csv")
    labels = "--labels lists/todo.csv --labels lists/more.csv"
    cupl(f"refine bank.json --images animals {labels} --output child.json", tiny)
    origin = load("child.json").provenance
    assert origin.labelled.count == 15 and origin.images is None
    assert "has a label already" in refused(f"{SUGGEST} {labels} --count 1 --output x.csv", tiny)


def test_it_picks_one_image_of_each_kind_that_has_no_label(tiny):
    Path("kinds").mkdir()
    for kind, colour in enumerate(["red", "blue", "white"]):
        for number in range(6):
            image = picture(10 * kind + number)
            image.paste(colour, (0, 0, 40, 27))
            image.save(f"kinds/{kind}-{number}.png")
    Path("known.csv").write_text("image,label\nkinds/1-0.png,dog\n")
    cupl("suggest bank.json --images kinds --labels known.csv --count 2 --output todo.csv", tiny)
    assert sorted(Path(row["image"]).name[0] for row in rows_of("todo.csv")) == ["0", "2"]


def test_a_file_is_replaced_only_while_its_labels_are_empty(tiny):
    line = f"{SUGGEST} --count 2 --output todo.csv"
    cupl(line, tiny)
    written = Path("todo.csv").read_text()
    cupl(line, tiny)
    assert Path("todo.csv").read_text() == written
    fill_in("todo.csv")
    assert "holds labels" in refused(line, tiny)
    assert "this command reads" in refused(line, "--labels=todo.csv", "--force", tiny)
    assert ",cat," in Path("todo.csv").read_text()
    Path("todo.csv").write_text("my,own\n1,2\n")
    assert "not written by cupl" in refused(line, tiny)
    assert "inside animals" in refused(f"{SUGGEST} --count 2 --output animals/todo.csv", tiny)
    assert "end in .csv" in refused(f"{SUGGEST} --count 2 --output todo.json", tiny)


def test_odd_file_names_stay_text_and_read_back(tiny):
    Path("=odd").mkdir()
    for number, name in enumerate(["a, b.png", 'é "c".png']):
        shutil.copy(f"animals/cat/{number}.png", Path("=odd", name))
    cupl("suggest bank.json --images =odd --count 2 --output todo.csv", tiny)
    assert all(row["image"].startswith("'=odd/") for row in rows_of("todo.csv"))
    fill_in("todo.csv")
    assert "2 labelled images" in cupl("refine bank.json --labels todo.csv --output c.json", tiny)


def test_images_in_shards_are_copied_out_and_still_left_out_of_a_score(tiny):
    shutil.copytree("animals", "set/train")
    for path in Path("set").glob("*/*/*.png"):
        path.write_bytes(path.read_bytes() + b"other bytes than a copy has")
    write_webdataset(open_dataset(DatasetSpec("set", split="train")), Path("shards"))
    cupl("suggest bank.json --images shards --count 3 --output todo.csv", tiny)
    assert len(list(Path("todo-images").iterdir())) == 3
    fill_in("todo.csv")
    printed = cupl("refine bank.json --images shards --labels todo.csv --output c.json", tiny)
    assert "3 labelled and 12 unlabelled" in printed
    cupl("eval --dataset shards --split train --bank c.json --output out", tiny)
    assert results()["c"]["left_out"] == 3
