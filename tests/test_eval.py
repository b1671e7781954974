"""`cupl eval` against the real clip_benchmark, and its traps."""

import csv
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ANIMALS,
    bank_of,
    cupl,
    predictions,
    refused,
    results,
    run_stock,
    save_bank,
    save_folder,
    shell,
)  # fmt: skip

import prompt_bank
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.encode import encoder
from cupl_plugin.encode.identity import ClipSpec, identify
from cupl_plugin.evaluate.metrics import paired_difference, wilson_interval

EVAL = "eval --dataset animals --output out"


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


def test_the_accuracys_own_interval_is_wilsons(animals, tiny):
    known = wilson_interval(81 / 263, 263)  # Newcombe's (1998) first example.
    assert (known.low, known.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    cupl(EVAL, tiny)
    row = results()["standard"]
    assert row["interval"] == pytest.approx(wilson_interval(row["score"], 15).model_dump())


def test_it_shows_the_classes_and_the_commonest_confusions(animals, tiny):
    printed = cupl(f"{EVAL} --bank {save_bank(ANIMALS)}", tiny)
    assert "3 classes: cat, dog, red fox" in printed
    name = re.search("Commonest confusions of (.+):", printed)[1]
    labels, names = np.repeat(range(3), 5), list(ANIMALS)
    pairs = Counter(zip(labels, predictions(name), strict=True))
    wrong = {f"{names[a]} taken for {names[b]}: {n}" for (a, b), n in pairs.items() if a != b}
    assert wrong and wrong == set(re.findall(r"  (.+ taken for .+)", printed))


def test_rows_differ_from_the_baseline_bank(animals, tiny):
    save_bank({name: [f"{name} " * 3, "a thing"] for name in ANIMALS}, "old.json")
    table = cupl(f"{EVAL} --bank {save_bank(ANIMALS)} --baseline old.json", tiny)
    rows = results()
    assert "from old" in table and rows["old"]["difference"] is None
    right = {name: np.array(predictions(name)) == np.repeat(range(3), 5) for name in rows}
    for name in ("standard", "bank", "old+standard"):
        expected = paired_difference(right[name] * 1.0, right["old"] * 1.0)
        assert rows[name]["difference"] == pytest.approx(expected.model_dump())
    gain = rows["bank"]["score"] - rows["standard"]["score"]
    assert rows["bank"]["over_standard"]["value"] == pytest.approx(gain)


def test_flags_of_the_stock_cli(animals, tiny):
    Path("t.json").write_text(json.dumps({"animals": ["one {c}", "two {c}"]}))
    Path("c.json").write_text(json.dumps({"animals": ["kitten", "puppy", "cub"]}))
    custom = "--custom_template_file t.json --custom_classname_file c.json"
    line = f"{EVAL} {custom} --task zeroshot_classification --skip_existing"
    assert cupl(f"{line} --quiet", tiny) == "" and results()["standard"]["sentences"] == 6
    (path,) = Path("out").glob("*.json")
    written = path.stat().st_mtime_ns
    assert "kitten, puppy, cub" in cupl(line, tiny) and path.stat().st_mtime_ns == written
    for text in ("first", "second"):  # A changed bank is not an existing result.
        save_bank({name: [f"{text} {name}"] for name in ("kitten", "puppy", "cub")})
        cupl(f"{line} --bank bank.json", tiny)
        assert results()["bank"]["bank_digest"] == prompt_bank.load("bank.json").digest
    assert "'linear_probe' is not one of" in cupl(f"{EVAL} --task linear_probe", status=2)


@pytest.mark.parametrize("output", ["b_{dataset}.json", "runs/{model}", "result.json"])
def test_an_output_pattern_of_the_stock_cli_gets_a_message(animals, output):
    assert "pass a folder" in refused("eval --dataset animals --output", output)
    assert sorted(path.name for path in Path().glob("[!.]*")) == ["animals"]
