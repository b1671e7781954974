"""Files that a release wrote must open, whole, in every later one. Never regenerate them."""

import shutil
from pathlib import Path

from helpers import cupl, texts_of

import prompt_bank
from prompt_bank import store

VERSION_1 = Path(__file__).with_name("stored") / "1"
VERSION_2 = VERSION_1.with_name("2")


def test_banks():
    for name in ("flat", "tree", "refined"):
        path = VERSION_1 / f"{name}.json"
        assert store.dumps(prompt_bank.load(path)) == path.read_text(encoding="utf-8")


def test_replies():
    Path(".cache").mkdir()
    shutil.copy(VERSION_1 / "replies.sqlite", ".cache")
    inputs = f"--classes {VERSION_1}/classes.txt --recipe {VERSION_1}/recipe.yaml"
    service = "--llm openai:fake --base_url http://127.0.0.1:8765/v1"
    cupl(f"generate {inputs} {service} --offline --output bank.json")
    assert texts_of("bank.json") == texts_of(VERSION_1 / "flat.json")


def test_results():
    table = cupl(f"report {VERSION_1}/results --output report.html")
    assert "refined saw 6 unlabelled images, 6 of them scored here" in table


def test_a_fitted_bank_and_its_results():
    bank = prompt_bank.load(VERSION_2 / "fitted.json")
    assert store.dumps(bank) == (VERSION_2 / "fitted.json").read_text(encoding="utf-8")
    assert bank.fits[0].familiar and bank.provenance.labelled.count == 3
    table = cupl(f"report {VERSION_2}/results --output report.html")
    assert "fitted saw 3 labelled images and 147 unlabelled images" in table
