"""WebDatasets: in a folder, on a server, and on a stand-in for the Hub."""

import bz2
import gzip
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from data_files import counted, opened, save_tar, serving, written
from helpers import (
    ANIMALS,
    bank_of,
    cupl,
    picture,
    predictions,
    refused,
    results,
    run_stock,
    said,
    save_bank,
)

from cupl_plugin import stock
from cupl_plugin.datasets import DatasetSpec, classes_of, expand_names
from cupl_plugin.datasets.pictures import png
from cupl_plugin.datasets.sources import web_files
from cupl_plugin.datasets.sources.webdataset import write_webdataset
from prompt_bank import CuplError
from prompt_bank.matching import match

COUNTS = {"cat": 5, "dog": 5, "red fox": 5}


@pytest.fixture
def webdataset(animals):
    write_webdataset(opened(animals), Path("wds"))
    return "eval --dataset wds/animals --dataset_root wds --output out"


@pytest.fixture
def server(webdataset, monkeypatch):
    monkeypatch.setattr(web_files, "_PAUSES", (0,))
    with serving("wds", monkeypatch) as state:
        yield state


def test_a_webdataset_without_templates_and_with_fewer_shards_than_workers(webdataset, tiny):
    Path("wds/zeroshot_classification_templates.txt").unlink()
    written("wds/classnames.txt", "\ufeffcat\r\ndog\r\nred fox\r\n\r\n")
    cupl(f"{webdataset} --num_workers 2 --batch_size 4", tiny)
    cupl("eval --dataset animals --output folder", tiny)
    assert predictions("standard") == predictions("standard", "folder")
    assert results()["standard"]["sentences"] == 3 * 80


@pytest.mark.parametrize("size", [0, 700, 4096, 5000])
def test_a_cut_shard_fails_by_name_or_is_skipped(webdataset, size):
    Path("wds/test/1.tar").write_bytes(Path("wds/test/0.tar").read_bytes()[:size])
    written("wds/test/nshards.txt", "2")
    assert "test/1.tar" in refused("classes wds")
    assert counted("wds --skip_unreadable") == COUNTS


@pytest.mark.filterwarnings("ignore:WebDataset")
@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
def test_shards_are_read_as_clip_benchmark_reads_them(webdataset, pack):
    members = []
    for number, key in enumerate(["a", "b", "a", "b", "x/a"]):
        label = str(number % 4).encode()
        members += [(f"{key}.cls", label), (f"{key}.PNG", png(picture(number)))]
        members += [(f"{key}.jpg", png(picture(99))), (f"{key}.json", b"{}")]
    save_tar("plain.tar", members)
    Path("wds/test/0.tar").write_bytes(pack(Path("plain.tar").read_bytes()))
    written("wds/classnames.txt", "cat\n\nRed_Fox\n01 dog\n")
    theirs = stock.build_dataset("wds/animals", "wds", "test", "en")
    ours = opened("wds/animals", root="wds")
    images = ours.load_images()
    assert [name.strip() for name in ours.classes] == theirs.classes
    assert [(png(image), label) for image, label in theirs] == [
        (png(opener()), label) for opener, label in zip(images.openers, images.labels, strict=True)
    ]
    assert len(images) == 5


def test_a_class_without_a_name_is_scored(webdataset, tiny):
    written("wds/classnames.txt", "cat\n\nred fox\n")
    cupl(webdataset, tiny)
    assert results()["standard"]["sentences"] == 3 * 80


def test_labels_past_the_class_names_are_refused(webdataset):
    written("wds/classnames.txt", "cat\ndog\n")
    assert "do not fit its 2 class names" in refused("classes wds")


def test_names_take_a_webdatasets_labels_or_its_numbers(webdataset):
    assert counted("wds --names " + written("n.csv", "red fox,dog")) == {"cat": 5, "dog": 10}
    assert list(counted("wds --names " + written("m.txt", "0 lion\n2 fox"))) == [
        "lion",
        "dog",
        "fox",
    ]
    assert opened("wds", names="n.csv").stock_root is None


def test_namesakes_in_other_places_keep_their_own_results(webdataset, tiny):
    shutil.copytree("wds", "other")
    save_tar("other/test/0.tar", [("a.png", png(picture(0))), ("a.cls", b"1")])
    for line in (webdataset, webdataset, webdataset.replace("root wds", "root other")):
        cupl(line, tiny)
    assert len(list(Path("out").glob("*.json"))) == 2


def test_multi_label_matches_the_stock_cli(webdataset, tiny):
    random, members = np.random.default_rng(0), []
    for n in range(20):
        np.save(flags := io.BytesIO(), random.integers(2, size=3).astype(np.float32))
        members += [(f"s{n}.png", png(picture(n))), (f"s{n}.npy", flags.getvalue())]
    save_tar("wds/test/0.tar", members)
    written("wds/dataset_type.txt", "multilabel")
    cupl(f"{webdataset} --bank {save_bank(ANIMALS)}", tiny)
    command = cupl("export bank.json --dataset wds/animals --dataset_root wds --output stock", tiny)
    assert run_stock(f"{command} --quiet") == pytest.approx(results()["bank"]["metrics"])
    assert results()["bank"]["difference"]["low"] < results()["bank"]["difference"]["high"]
    cupl("report out --output report.html")


@pytest.mark.parametrize("path", ["", "/datasets/lab/animals/tree/main"])
def test_kept_shards_need_the_server_no_more(animals, monkeypatch, path):
    write_webdataset(opened(animals), Path("wds"))
    with serving("wds", monkeypatch) as server:
        line = f"wds/animals --dataset_root {server.url}{path}"
        assert counted(line) == COUNTS
        server.failures = 100
        assert counted(line) == COUNTS
    assert counted(line) == COUNTS


def test_a_passing_failure_is_retried_and_a_changed_shard_fetched_again(server):
    line = f"wds/animals --dataset_root {server.url}"
    server.failures, server.failing = 2, "0.tar"
    assert "503" in refused(f"classes {line}")
    server.failures = 1
    assert counted(line) == COUNTS
    save_tar("wds/test/0.tar", [("a.png", png(picture(0))), ("a.cls", b"1")])
    assert counted(line) == {"cat": 0, "dog": 1, "red fox": 0}
    assert {token for _, _, token in server.asked} == {None}


def test_a_gated_webdataset_on_the_hub_takes_the_users_token(server, monkeypatch):
    server.token = "hf_secret"
    line = f"wds/animals --dataset_root {server.url}/datasets/lab/{{dataset}}/tree/main"
    assert "HF_TOKEN" in refused(f"classes {line}")
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    assert counted(line) == counted("hf:lab/animals") == COUNTS


def test_a_bank_made_for_a_published_name_meets_a_copy_with_other_spellings(webdataset):
    names = [entry.name for entry in classes_of(DatasetSpec("wds/vtab/flowers")).names]
    bank = bank_of({name: [name] for name in names})
    copy = [name.replace("air plant", "ball moss").replace("globe f", "globe-f") for name in names]
    written("wds/classnames.txt", "\n".join(copy))
    spec = DatasetSpec("wds/vtab/flowers", root="wds")
    found = match(bank, opened(spec.name, root="wds").names)
    assert [(entry.name, entry.sentences[0].text) for entry in found] == [
        *zip(copy, names, strict=True)
    ]
    assert [entry.name for entry in classes_of(spec).names] == copy != names
    written("wds/classnames.txt", "\n".join(reversed(copy)))
    with pytest.raises(CuplError, match="ball moss"):
        match(bank, opened(spec.name, root="wds").names)


@pytest.mark.usefixtures("shared_cache")
def test_retrieval_sets_in_a_list_are_skipped_by_name(webdataset, tiny):
    shutil.copytree("wds", "sets/animals")
    written("sets/captions/dataset_type.txt", "retrieval")
    written("list.txt", "wds/mscoco_captions\n\nwds/animals\nflickr30k\nwds/captions\n")
    printed = said("eval --dataset list.txt --dataset_root sets/{dataset} --output out", tiny)
    assert "wds/mscoco_captions, flickr30k, wds/captions" in printed
    assert results()["standard"]["dataset"] == "wds/animals"
    with pytest.raises(CuplError, match="no classification dataset"):
        expand_names(["wds/flickr8k", "wds/flickr30k"])
