"""`cupl eval` does no work twice, alone or beside other processes."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ANIMALS,
    cupl,
    picture,
    predictions,
    refused,
    results,
    said,
    save_bank,
    save_folder,
    shell,
)  # fmt: skip

from cupl_plugin import cache
from cupl_plugin.datasets import DatasetSpec
from cupl_plugin.encode.identity import ClipSpec
from cupl_plugin.evaluate import evaluate

EVAL = "eval --dataset animals --output out"


@pytest.fixture
def encoded(monkeypatch):
    """The number of image vectors in each write to the cache."""
    counts, put = [], cache.Store.put

    def counting(store, entries):
        entries = list(entries)
        counts.extend([len(entries)] * (store.path.stem == "images"))
        put(store, entries)

    monkeypatch.setattr(cache.Store, "put", counting)
    return counts


def numbers(folder):
    # Other batches round the probabilities' last digits differently.
    return {
        name: row | {"folder": None, "calibration_error": None}
        for name, row in results(folder).items()
    }


def test_bf16_shares_no_vectors_or_results_with_fp32(animals, tiny, encoded):
    cupl(EVAL, tiny)
    images = sum(encoded)
    assert "bf16" in cupl(f"{EVAL} --bf16", tiny)
    assert sum(encoded) == 2 * images > 0
    saved = [json.loads(path.read_text()) for path in Path("out").glob("*.json")]
    assert sorted((r["precision"], "--bf16" in r["command"]) for r in saved) == [
        ("bf16", True),
        ("fp32", False),
    ]
    cupl("report out --output report.html")
    assert Path("report.csv").read_text().count("(bf16)") == 1
    assert "give one" in refused(f"{EVAL} --bf16 --no_amp", tiny)


def test_images_are_encoded_once_and_never_stale(animals, tiny_dir, encoded, monkeypatch):
    monkeypatch.setattr(cache, "_CLOCK_TICK_NS", 0)  # Or else the files are too young to be noted.
    shutil.copytree(tiny_dir, "model")
    run = f"{EVAL} --model local-dir:model"
    cupl(f"{run} --bank {save_bank(ANIMALS)} {save_bank(ANIMALS, 'other.json')} --class_names")
    assert sum(encoded) == 15 and len(results()) == 6
    shutil.copytree("animals", "copy")
    cupl(run.replace("animals", "copy").replace("--output out", "--output o2"))
    assert sum(encoded) == 15

    before, changed = os.stat("animals/cat/0.png"), "animals/cat/0.png"
    picture(999).save(changed)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    cupl(run)
    assert sum(encoded) == 16

    with open("model/open_clip_model.safetensors", "r+b") as weights:
        weights.seek(-4, os.SEEK_END)
        weights.write(np.float32(0.5).tobytes())
    cupl(run)
    assert sum(encoded) == 31
    config = json.loads(Path("model/open_clip_config.json").read_text())
    config["preprocess_cfg"] = {"mean": [0.5] * 3}
    Path("model/open_clip_config.json").write_text(json.dumps(config))
    cupl(run)
    assert sum(encoded) == 46


def test_with_nothing_new_no_model_code_is_imported(animals, tiny):
    line = f"{EVAL} --bank {save_bank(ANIMALS)} {tiny} --no_amp"
    cupl(line)
    imports = shell(f"{sys.executable} -X importtime -m cupl_plugin {line}")
    assert "bank+standard" in imports and "torch" not in imports and "\x1b" not in imports


def test_a_damaged_cache_changes_no_answer(animals, tiny, encoded):
    expected = cupl(EVAL, tiny)
    with sqlite3.connect(cache.Store("images").path) as database:
        database.execute("UPDATE entries SET value = zeroblob(128) WHERE rowid = 2")
    cache.Store("sentences").path.write_bytes(b"rubbish" * 999)
    assert cupl(EVAL, tiny) == expected and sum(encoded) == 16


def test_concurrent_runs_share_a_cache(animals, tiny):
    command = ["cupl", "eval", "--dataset", "animals", tiny, "--batch_size", "1", "--output"]
    runs = [subprocess.Popen([*command, out], stderr=subprocess.PIPE) for out in ("a", "b")]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [(b"", 0)] * 2
    assert numbers("a") == numbers("b")


def test_a_full_disk_costs_only_the_caching(animals, tiny, monkeypatch):
    connect = cache.Store._connect

    def nearly_full(store):
        database = connect(store)
        database.execute("PRAGMA max_page_count = 3")
        return database

    monkeypatch.setattr(cache.Store, "_connect", nearly_full)
    assert "disk is full" in said(EVAL, tiny) and results()["standard"]["images"] == 15


def test_two_ranks_predict_as_one_process_does(tiny):
    save_folder(Path("animals"), ["cat", "dog", "red fox"], each=7)
    Path("animals/red fox/bad.png").write_text("no image")
    Path("animals/cat/bad.png").write_text("no image")
    line = f"eval --dataset animals --bank {save_bank(ANIMALS)} {tiny} --skip_unreadable --output"
    printed = shell(
        f"torchrun --nproc_per_node 2 --master_addr 127.0.0.1 -m cupl_plugin {line} two"
    )
    cupl("cache clear")
    cupl(f"{line} out")
    assert printed.count("bank+standard") == 1 and results("two")["bank"]["images"] == 21
    assert numbers("two") == numbers("out")
    assert predictions("bank", "two") == predictions("bank")


def test_a_library_call_ignores_its_hosts_ranks(animals, tiny_dir, monkeypatch):
    for name, value in {"WORLD_SIZE": "4", "RANK": "1", "MASTER_ADDR": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    (row,) = evaluate([DatasetSpec("animals")], [], "out", [ClipSpec(f"local-dir:{tiny_dir}")])
    assert row.images == 15
