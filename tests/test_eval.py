"""`cupl eval` and `cupl export` against the real clip_benchmark, and its traps."""

import csv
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
    bank_of,
    cupl,
    picture,
    predictions,
    refused,
    results,
    run_stock,
    save_bank,
    save_folder,
    shell,
)  # fmt: skip
from hypothesis import given
from hypothesis import strategies as st

import prompt_bank
from cupl_plugin import cache
from cupl_plugin.classifier.rules import LevelScorer, counted_levels
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.encode import encoder
from cupl_plugin.encode.identity import ClipSpec, identify
from cupl_plugin.encode.image import ImageEncoder
from cupl_plugin.evaluate.metrics import paired_difference
from prompt_bank.bank import LevelRule

EVAL = "eval --dataset animals --output out"


@pytest.fixture
def encoded(monkeypatch):
    """The number of images in each batch that reaches the model."""
    counts, original = [], ImageEncoder._encode
    monkeypatch.setattr(
        ImageEncoder, "_encode", lambda self, x: counts.append(len(x)) or original(self, x)
    )
    return counts


def test_the_stock_cli_gets_our_accuracy_with_real_weights(shared_cache):
    dataset = open_dataset(DatasetSpec("sample"))
    images, names = (
        dataset.load_images().sample(60, 0),
        [c.replace("/", " ") for c in dataset.classes],
    )
    for n, (opener, label) in enumerate(zip(images.openers, images.labels, strict=True)):
        Path("clothes", names[label]).mkdir(parents=True, exist_ok=True)
        opener().save(f"clothes/{names[label]}/{n}.{'jpg' if n % 2 else 'png'}")
    bank = bank_of(
        {name.upper(): [f"a grey {name}.", f"A {name} on black."] for name in names[::-1]}
    )
    bank.classes[0].sentences[0].weight = 3
    prompt_bank.save(bank, "mine.json")
    flags = "--dataset clothes --model ViT-B-32 --pretrained openai"
    table = cupl(f"eval {flags} --bank mine.json --templates stl10 --output out")

    ours = results()
    assert set(ours) == {"standard", "mine", "mine+standard"}  # No bank overwrites the baseline.
    mine = ours["mine"]
    assert (mine["model"], mine["activation"]) == ("ViT-B-32-quickgelu", "QuickGELU")
    assert (mine["precision"], mine["images"], mine["bank_digest"]) == ("fp32", 60, bank.digest)
    assert mine["metrics"]["acc1"] > 0.4 and f"{100 * mine['score']:.2f}" in table
    assert mine["difference"]["value"] == pytest.approx(mine["score"] - ours["standard"]["score"])
    stock = run_stock(cupl(f"export mine.json {flags} --output stock"))
    assert stock == pytest.approx(mine["metrics"])

    shell("clip_benchmark build out --output all.csv")
    rows = csv.DictReader(Path("all.csv").read_text().splitlines())
    assert {r["prompts"]: float(r["acc1"]) for r in rows} == {
        p: r["score"] for p, r in ours.items()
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


def test_few_classes_and_cut_sentences(animals, tiny):
    save_bank(ANIMALS | {"dog": ["woof " * 90, "a dog"]})
    for _ in range(2):  # The second time, from the cache.
        assert "bank: 1 of 6 sentences were cut" in cupl(f"{EVAL} --bank bank.json", tiny)
    assert results()["bank"]["metrics"]["acc5"] is None


def test_gaps_are_refused_before_any_model_loads(animals):
    save_bank({"cats": ["x"], "dog": []})
    message = refused(f"{EVAL} --bank bank.json --model no-such-model")
    assert "'cat' (near: 'cats'), 'red fox'" in message and "sentences: 'dog'" in message


def test_bad_names_get_a_message(animals, tiny):
    assert "ViT-B-32" in refused(f"{EVAL} --model ViT-B-33")
    assert "laion2b" in refused(f"{EVAL} --pretrained nope")
    assert "no folder" in refused("eval --dataset nope --output out")
    Path("broken.pt").write_text("no weights")
    assert "cannot load" in refused(f"{EVAL} --pretrained broken.pt")
    assert "rename" in refused(f"{EVAL} --bank {save_bank(ANIMALS, 'standard.json')}")
    Path("animals").rename("flowers")
    assert "./flowers" in refused("eval --dataset flowers --output out")


def test_export_uses_the_looked_up_key_and_the_datasets_spelling():
    Path("root").mkdir()
    Path("root/classnames.txt").write_text("head of a  crocodile\nmissile\nmissile\nbat\nbat\n")
    save_bank(
        [("Bat", ["b"]), ("missile", ["1"]), ("missile", ["2"]), ("Head of a crocodile", ["c"])]
    )
    cupl("export bank.json --dataset wds/vtab/pets --dataset-root root --output out")
    names = ["head of a  crocodile", "missile", "missile (2)", "bat", "bat"]
    assert json.loads(Path("out/classnames.json").read_text()) == {"wds/vtab/pets": names}
    expected = dict(zip(names, [["c"], ["1"], ["2"], ["b"], ["b"]], strict=True))
    assert json.loads(Path("out/templates.json").read_text()) == {"wds/vtab/pets": expected}


def test_images_are_encoded_once_and_never_stale(animals, tiny_dir, encoded):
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


def test_a_settled_file_is_noticed_though_size_and_time_are_restored(monkeypatch):
    monkeypatch.setattr(cache, "_CLOCK_TICK_NS", 0)
    Path("file").write_text("a")
    before, first = os.stat("file"), cache.file_keys(["file"])
    while os.stat("file").st_ctime_ns == before.st_ctime_ns:
        Path("file").write_text("b")
        os.utime("file", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cache.file_keys(["file"]) != first


def test_with_nothing_new_no_model_code_is_imported(animals, tiny):
    line = f"{EVAL} --bank {save_bank(ANIMALS)} {tiny} --no_amp"
    cupl(line)
    imports = shell(f"{sys.executable} -X importtime -m cupl_plugin {line}")
    assert "bank+standard" in imports and "torch" not in imports and "\x1b" not in imports


def test_an_interrupted_run_resumes(animals, tiny, encoded, monkeypatch):
    with monkeypatch.context() as patch:
        counting = ImageEncoder._encode
        stop = lambda self, x: sys.exit(1) if len(encoded) == 3 else counting(self, x)  # noqa: E731
        patch.setattr(ImageEncoder, "_encode", stop)
        refused(f"{EVAL} --batch_size 4", tiny)
    encoded.clear()
    cupl(EVAL, tiny)
    assert sum(encoded) == 7  # Two batches were stored; the third was still in flight.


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
    assert results("a") == results("b")


def test_a_full_disk_costs_only_the_caching(animals, tiny, monkeypatch, caplog):
    connect = cache.Store._connect

    def nearly_full(store):
        database = connect(store)
        database.execute("PRAGMA max_page_count = 3")
        return database

    monkeypatch.setattr(cache.Store, "_connect", nearly_full)
    cupl(EVAL, tiny)
    assert results()["standard"]["images"] == 15 and "disk is full" in caplog.text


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
    assert results("two") == results()
    assert predictions("bank", "two") == predictions("bank")


def test_several_datasets_and_models_in_one_call(animals, tiny_dir):
    save_folder(Path("tools"), ["saw", "axe"], each=2)
    shutil.copytree(tiny_dir, "second")
    Path("datasets.txt").write_text("animals\r\n\r\ntools\r\n")
    models = f"--model local-dir:{tiny_dir} local-dir:second"
    line = f"eval --dataset datasets.txt {models} --bank {save_bank(ANIMALS)} --output out --json"
    rows = [(row["dataset"], row["prompts"]) for row in json.loads(cupl(line))]
    own = [("animals", "standard"), ("animals", "bank"), ("animals", "bank+standard")]
    assert rows == 2 * [*own, ("tools", "standard")] and len(list(Path("out").glob("*.json"))) == 8


def test_the_activation_follows_the_checkpoint():
    assert identify(ClipSpec("ViT-B/32", "openai")) == identify(ClipSpec())
    assert encoder.precision(ClipSpec(amp=False)) == "fp32"


def test_the_interval_is_agresti_and_mins():
    # 1,600 paired answers with 86 changed one way and 150 the other.
    ours, theirs = (np.repeat(v, [86, 150, 1364]).astype(float) for v in ([1, 0, 1], [0, 1, 1]))
    gain = paired_difference(ours, theirs)
    assert (gain.value, gain.low, gain.high) == pytest.approx((-0.04, -0.0587, -0.0212), abs=1e-4)
    assert not paired_difference(ours, ours).beyond_noise


def by_the_formula(q, share, tolerance):
    if len(q) == 1:
        return q[0]
    counted = [q[1]]
    for j in range(2, len(q)):
        if q[j] - q[j - 1] <= tolerance:
            break
        counted.append(q[j])
    return share * q[0] + (1 - share) * sum(counted) / len(counted)


def test_the_worked_example():
    cosines = [0.20, 0.24, 0.28, 0.26, 0.40]
    score = LevelScorer([np.array(cosines)[:, None]], LevelRule())
    assert score(np.ones((1, 1)))[0, 0] == pytest.approx(0.23)
    assert counted_levels(cosines, LevelRule()) == 3


@given(
    st.lists(st.integers(1, 8), min_size=1, max_size=6),
    st.floats(0, 1),
    st.sampled_from([0, 1, -2]),
    st.integers(0, 99),
)
def test_the_vectorised_score_is_the_formula(depths, share, tolerance, seed):
    random = np.random.default_rng(seed)  # Whole numbers, so that exact ties occur.
    means = [random.integers(-2, 3, (depth, 3)).astype(float) for depth in depths]
    images = random.integers(-2, 3, (5, 3)).astype(float)
    expected = [[by_the_formula(m @ image, share, tolerance) for m in means] for image in images]
    rule = LevelRule(base_weight=share, tolerance=tolerance)
    assert np.allclose(LevelScorer(means, rule)(images), expected)


def test_a_tree_is_scored_classified_and_flattened_alike(animals, tiny):
    tree = {name: [own, [f"{name} b"], [f"{name} c", "d"]] for name, own in ANIMALS.items()}
    Path("in.json").write_text(json.dumps(tree | {"dog": [["a dog"]]}))
    cupl("import in.json --format tree --dataset animals --output tree.json")
    cupl(f"{EVAL} --bank tree.json", tiny)
    stock = run_stock(cupl("export tree.json --dataset animals --output stock", tiny))
    assert stock["acc1"] == pytest.approx(results()["tree-flat"]["metrics"]["acc1"])

    line = "classify animals --bank tree.json --top 2 --explain"
    labels = list(map(json.loads, cupl(f"{line} --json", tiny).splitlines()))
    assert [list(ANIMALS).index(label["top"][0]["class"]) for label in labels] == predictions(
        "tree"
    )
    for label in labels:
        cosines = [level["cosine"] for level in label["explanation"]["winner"]["levels"]]
        assert by_the_formula(cosines, 0.5, 0) == pytest.approx(label["top"][0]["score"], abs=1e-6)
    assert labels[0]["explanation"]["winner"]["sentences"][0]["text"] in cupl(line, tiny)
