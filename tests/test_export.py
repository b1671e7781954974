"""`cupl export`: each format gives the labels of `classify`, and harms no file."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from banks import fitted_bank, save_tree
from helpers import ANIMALS, cupl, picture, refused, results, run_stock, said, save_bank, shell

EXPORT = "export bank.json --dataset animals --output"


def check_example(command, flags, *python_flags):
    """Runs the exported script, and returns what it wrote."""
    for n, size in enumerate([(31, 90), (97, 33), (20, 20)]):
        picture(n, size).convert("RGBA" if n else "L").save(f"animals/cat/odd{n}.png")
    lines = cupl(f"classify animals {flags} --json").splitlines()
    expected = [json.loads(line) for line in lines]
    words = [sys.executable, *python_flags, shlex.split(command)[1]]
    printed = shell(shlex.join([*words, *(one["image"] for one in expected)]))
    rows = [line.split("\t") for line in printed.splitlines() if line.startswith("animals/")]
    assert [(row[1], row[3]) for row in rows] == [(e["label"], e["status"]) for e in expected]
    stated = [float(row[2]) for row in rows]
    assert stated == pytest.approx([one["probability"] for one in expected], abs=2e-4)
    return printed


@pytest.mark.parametrize("kind", ["plain", "fitted"])
def test_vectors_need_only_open_clip(animals, tiny, tiny_dir, kind):
    flags = f"{save_bank(ANIMALS)} --with_standard {tiny}"
    if kind == "fitted":
        flags = fitted_bank(f"local-dir:{tiny_dir}", familiar=sorted(animals.glob("dog/*")))
    check_example(cupl(f"export {flags} --format vectors --output out"), f"--bank {flags}")


@pytest.mark.parametrize("kind", ["tree", "fitted"])
def test_onnx_needs_no_torch(animals, tiny, tiny_dir, kind):
    flags = f"{save_tree()} {tiny}"
    if kind == "fitted":
        flags = fitted_bank(f"local-dir:{tiny_dir}", familiar=sorted(animals.glob("dog/*")))
    command = cupl(f"export {flags} --format onnx --output out")
    imports = check_example(command, f"--bank {flags}", "-X", "importtime")
    assert "onnxruntime" in imports and not re.search(r"\| +(torch|cupl_plugin)", imports)


def test_a_hierarchy_is_never_flattened_silently(animals, tiny):
    line = f"export {save_tree()} {tiny} --output out"
    assert "cannot express its rule" in refused(f"{line} --format vectors")
    assert not Path("out").exists()
    cupl(f"{line} --format vectors --flat")
    assert json.loads(Path("out/vectors.json").read_text())["prompts"] == "tree-flat"
    assert "it is flattened here" in said(line)


def test_the_stock_cli_gets_a_fitted_banks_accuracy(animals, tiny_dir):
    fitted_bank(f"local-dir:{tiny_dir}")
    cupl("eval --dataset animals --bank fitted.json --output out")
    command = cupl("export fitted.json --dataset animals --output stock")
    ours = results()["fitted"]["score"]
    assert "--load_clfs stock/classifier.pt" in command and ours > results()["standard"]["score"]
    assert run_stock(command)["acc1"] == pytest.approx(ours)


def test_the_stock_files_use_the_looked_up_key_and_the_datasets_spelling(tiny):
    Path("root").mkdir()
    Path("root/classnames.txt").write_text("head of a  crocodile\nmissile\nmissile\nbat\nbat\n")
    save_bank(
        [("Bat", ["b"]), ("missile", ["1"]), ("missile", ["2"]), ("Head of a crocodile", ["c"])]
    )
    cupl("export bank.json --dataset wds/vtab/pets --dataset-root root --output out", tiny)
    names = ["head of a  crocodile", "missile", "missile (2)", "bat", "bat"]
    assert json.loads(Path("out/classnames.json").read_text()) == {"wds/vtab/pets": names}
    expected = dict(zip(names, [["c"], ["1"], ["2"], ["b"], ["b"]], strict=True))
    assert json.loads(Path("out/templates.json").read_text()) == {"wds/vtab/pets": expected}
    assert not Path("out/dataset").exists()


def test_images_are_copied_only_when_they_must_be(animals, tiny):
    save_bank(ANIMALS)
    cupl("export bank.json --output out", tiny)
    assert Path("out/classifier.pt").exists() and not Path("out/dataset").exists()
    assert "copying its 15 images" in said(f"{EXPORT} out", tiny)
    assert "copying" not in said(f"{EXPORT} out", tiny)
    picture(7).save("animals/cat/more.png")
    assert "copying its 16 images" in said(f"{EXPORT} out", tiny)


def test_inputs_and_the_users_files_survive(animals, tiny):
    save_bank(ANIMALS)
    Path("templates.json").write_text('["a {c}"]')
    message = refused(f"{EXPORT} . --templates templates.json --force", tiny)
    assert "templates.json is a file that this command reads" in message
    assert "templates.json was not written by cupl" in refused(f"{EXPORT} .", tiny)
    Path("templates.json").unlink()
    animals.rename("dataset")
    assert "inside dataset" in refused("export bank.json --dataset dataset --output .", tiny)
    assert not list(Path("dataset").rglob("*.tar")) and not Path("classnames.json").exists()
    cupl("export bank.json --format vectors --output out", tiny)
    with open("out/use_vectors.py", "a") as script:
        script.write("# mine\n")
    message = refused("export bank.json --format vectors --output out", tiny)
    assert "use_vectors.py was changed since cupl wrote it" in message


def test_an_export_of_release_0_1_is_replaced(animals, tiny):
    save_bank(ANIMALS)
    cupl(f"{EXPORT} out", tiny)
    for name in (".cupl-export", "classifier.pt"):  # That release wrote the rest alike.
        Path("out", name).unlink()
    save_bank(ANIMALS | {"dog": ["A dog barks."]})
    cupl(f"{EXPORT} out", tiny)
    assert "A dog barks." in Path("out/templates.json").read_text()
