"""Parquet files, on this machine and on a stand-in for the Hub."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_files import counted, opened, rows_of, save_parquet, serving, written
from helpers import ANIMALS, cupl, predictions, refused, results, said, save_bank

from cupl_plugin.datasets import DatasetSpec, unlabelled_images
from cupl_plugin.datasets.sources import parquet_file, web_files

NAMES = ["red_fox", "cat", "dog"]
COUNTS = {"cat": 5, "dog": 5, "red fox": 5}


@pytest.fixture
def rows(animals):
    return random.Random(0).sample(rows_of(animals), 15)


@pytest.fixture
def download(rows):
    save_parquet("zoo/data/test-00000-of-00002.parquet", rows[:9], NAMES, row_group_size=4)
    save_parquet("zoo/data/test-00001-of-00002.parquet", rows[9:], NAMES)
    save_parquet("zoo/data/train-00000-of-00001.parquet", rows[:2], NAMES)
    return "zoo"


@pytest.fixture
def hub(download, monkeypatch):
    monkeypatch.setattr(web_files, "_PAUSES", (0,))
    with serving(download, monkeypatch) as server:
        yield server


def test_a_folder_a_manifest_and_parquet_give_equal_results(rows, download, tiny):
    written("m.csv", "image,label\n" + "".join(f"{path},{label}\n" for path, label in rows))
    save_bank(ANIMALS)
    found = []
    for number, name in enumerate(["zoo", "m.csv", "animals"]):
        cupl(f"eval --dataset {name} --bank bank.json --limit 12 --output out{number}", tiny)
        result = results(f"out{number}")["bank"]
        digest = opened(name).load_images().digest
        found.append(
            (digest, result["metrics"], result["difference"], predictions("bank", f"out{number}"))
        )
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize(
    "files",
    [
        ("test.parquet", "train.parquet"),
        ("default/test/0000.parquet", "default/train/0000.parquet"),
        ("data/test-00000-of-00001-9a1b.parquet", "data/test_hard-00000-of-00001.parquet"),
        ("birds_test.parquet", "birds_val.parquet"),
    ],
)
def test_the_split_is_chosen_by_file_name(rows, files):
    save_parquet(f"zoo/{files[0]}", rows, NAMES)
    save_parquet(f"zoo/{files[1]}", rows[:1], NAMES)
    assert counted("zoo") == COUNTS
    assert "pass --split, one of" in refused("classes zoo --split other")


def test_a_dataset_is_named_by_its_folder_and_a_file_by_its_split(download):
    for path, split in [("zoo", "test"), ("zoo/data/train-00000-of-00001.parquet", "train")]:
        dataset = opened(Path(path).resolve())
        assert (dataset.name, dataset.split) == ("zoo", split)
    assert list(counted("zoo --split train").values()).count(0) >= 1


def test_labels_of_every_kind(rows):
    assert counted(save_parquet("words.parquet", rows, label="species")) == COUNTS
    numbers = [(path, NAMES.index(label)) for path, label in rows]
    assert "--names" in refused(f"classes {save_parquet('numbers.parquet', numbers)}")
    written("n.txt", "0 red fox\n1 cat\n2 dog")
    assert counted("numbers.parquet --names n.txt") == COUNTS
    # Names from 1 in a ClassLabel that counts from 0: the names are the labels.
    named = [(path, str(number + 1)) for path, number in numbers[:3]]
    save_parquet("shifted.parquet", named, ["1", "2", "3"])
    written("m.txt", "1 red fox\n2 cat\n3 dog")
    first = {name: sum(own.replace("_", " ") == name for _, own in rows[:3]) for name in COUNTS}
    assert counted("shifted.parquet --names m.txt") == first
    some = [(path, -1 if label == "dog" else label) for path, label in rows]
    assert counted(save_parquet("some.parquet", some, NAMES)) == COUNTS | {"dog": 0}
    assert len(unlabelled_images(DatasetSpec("some.parquet"))) == 15


def test_a_column_of_splits_and_a_second_column_of_labels(rows):
    more = {"coarse_label": ["pet", "wild", "pet"] * 5, "split": ["test"] * 6 + ["train"] * 9}
    save_parquet("d.parquet", rows, label="fine_label", more=more)
    assert "--label_column" in refused("classes d.parquet")
    assert counted("d.parquet --label_column coarse_label") == {"pet": 4, "wild": 2}


def test_what_cannot_be_read_is_refused_with_the_cause(rows, download):
    written("pointer.parquet", "version https://git-lfs.github.com/spec/v1")
    pq.write_table(pa.table({"image": ["a.png"], "label": ["cat"]}), "paths.parquet")
    save_parquet("several.parquet", [(path, [0, 1]) for path, _ in rows])
    save_parquet("past.parquet", [(rows[0][0], 3)], NAMES)
    save_parquet("zoo/small/test-00000-of-00001.parquet", rows, NAMES)
    for name, cause in {
        "pointer.parquet": "not a readable parquet file",
        "paths.parquet": "save it as a CSV manifest",
        "several.parquet": "one value a row",
        "past.parquet": "only 3 class names",
        "absent.parquet": "there is no file",
        "zoo": "several folders, 'data', 'small'",
    }.items():
        assert cause in refused(f"classes {name}"), name


def test_a_row_without_an_image_is_unreadable(rows):
    content = [rows[0][0].read_bytes(), None, b"text"]
    pq.write_table(pa.table({"jpg": content, "cls": ["cat", "dog", "dog"]}), "d.parquet")
    images = opened("d.parquet").load_images()
    assert images.unreadable == ["d.parquet, row 1: no image bytes"]
    with pytest.raises(OSError, match="not an image"):
        images.openers[1]()


def test_a_file_of_features_does_not_hide_a_folder_of_images(animals):
    pq.write_table(pa.table({"feature": [0.5]}), animals / "features.parquet")
    written(animals / "pointer.parquet", "no parquet")
    assert counted("animals") == COUNTS


def test_rows_open_in_any_order_and_from_several_threads(download, animals, monkeypatch):
    monkeypatch.setattr(parquet_file, "_MOST_ROWS", 1)
    monkeypatch.setattr(parquet_file, "_WINDOW_BYTES", 0)
    ours, theirs = (opened(name).load_images() for name in (download, animals))
    order = random.Random(1).choices(range(15), k=60)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda row: ours.openers[row](), order))
    assert all(np.array_equal(a, theirs.openers[n]()) for a, n in zip(found, order, strict=True))


def test_scoring_reads_each_file_forwards(download, tiny, monkeypatch):
    asked, read = [], parquet_file.Cursor.read
    monkeypatch.setattr(
        parquet_file.Cursor, "read", lambda self, *place: asked.append(place) or read(self, *place)
    )
    cupl("eval --dataset zoo --num_workers 0 --no_images --output out", tiny)
    assert len(asked) == 15 and asked == sorted(asked)


def test_the_hub_gives_the_same_images_and_only_the_split_is_fetched(hub, animals):
    dataset = opened("hf:lab/animals")
    fetched = lambda: {path.rpartition("/")[2] for _, path, _ in hub.asked if "resolve" in path}  # noqa: E731
    assert (dataset.name, fetched()) == ("hf:lab/animals", {"test-00000-of-00002.parquet"})
    assert dataset.load_images().digest == opened(animals).load_images().digest
    assert fetched() == {"test-00000-of-00002.parquet", "test-00001-of-00002.parquet"}
    assert counted("hf:lab/animals/data@main") == counted(f"{hub.url}/datasets/lab/animals")


def test_a_fetched_dataset_needs_the_hub_no_more(hub, monkeypatch):
    hub.failures = 1
    assert counted("hf:lab/animals") == COUNTS
    hub.failures = 100
    assert "Using the copies" in said("classes hf:lab/animals")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert counted("hf:lab/animals") == COUNTS
    assert "offline" in refused("classes hf:lab/animals --split train")


def test_a_gated_dataset_takes_the_users_token(hub, monkeypatch):
    hub.token = "hf_secret"
    assert "HF_TOKEN" in refused("classes hf:lab/animals")
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    assert counted("hf:lab/animals") == COUNTS


def test_a_wrong_name_on_the_hub_is_refused_with_the_cause(hub):
    assert "check the name" in refused("classes hf:lab/plants")
    assert "hf:OWNER/NAME" in refused("classes hf:animals")
    assert "holds no parquet files" in refused("classes hf:lab/animals/docs")
