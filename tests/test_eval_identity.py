"""A number belongs to what it names: which rows share a table, and which replace each other."""

import getpass
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ANIMALS, cupl, refused, results, save_bank, save_folder
from teams import V2, hub, release  # noqa: F401

import prompt_bank
from cupl_plugin.evaluate import results_folder
from cupl_plugin.evaluate.results import comparisons

EVAL = "eval --dataset animals --output out"
OTHER = {name: [f"another {name}"] for name in ANIMALS}


def tables(folder="out"):
    found = [result for _, result in results_folder.read_results([folder])]
    return sorted([row.prompts for row in group] for group in comparisons(found))


def everything_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("calls", [["v1/bank.json v2/bank.json"], ["v1/bank.json", "v2/bank.json"]])
def test_two_banks_with_one_file_name(animals, tiny, calls):
    paths = [save_bank(ANIMALS, "v1/bank.json"), save_bank(OTHER, "v2/bank.json")]
    for banks in calls:
        cupl(f"{EVAL} --bank {banks}", tiny)
    assert tables() == [["standard", "v1/bank", "v1/bank+standard", "v2/bank", "v2/bank+standard"]]
    digests = {row.prompts: row.bank_digest for _, row in results_folder.read_results(["out"])}
    assert [digests["v1/bank"], digests["v2/bank"]] == [prompt_bank.load(p).digest for p in paths]


def test_each_labelling_keeps_its_own_baseline_until_its_banks_are_scored_again(animals, tiny):
    cupl(f"{EVAL} --bank {save_bank(ANIMALS, 'a.json')}", tiny)
    Path("animals/cat/0.png").rename("animals/dog/moved.png")
    cupl(f"{EVAL} --bank {save_bank(OTHER, 'b.json')}", tiny)
    assert tables() == [["standard", "a", "a+standard"], ["standard", "b", "b+standard"]]
    cupl(f"{EVAL} --bank a.json", tiny)
    assert tables() == [["standard", "a", "a+standard", "b", "b+standard"]]
    assert len(list(Path("out").glob("*.json"))) == len(list(Path("out").rglob("*.npz"))) == 5


def test_other_settings_replace_nothing(animals, tiny):
    settings = ["", "--limit 6", "--limit 6 --limit_seed 1", "--templates pets", "--bf16"]
    for flags in settings:
        cupl(f"{EVAL} --bank {save_bank(ANIMALS)} {flags}", tiny)
    assert tables() == [["standard", "bank", "bank+standard"]] * len(settings)


def test_a_flat_bank_takes_a_hierarchys_rows_away(animals, tiny):
    Path("in.json").write_text(json.dumps({n: [own, [f"{n} b"]] for n, own in ANIMALS.items()}))
    cupl("import in.json --format tree --dataset animals --output bank.json")
    cupl(f"{EVAL} --bank bank.json", tiny)
    assert tables() == [["standard", "bank", "bank-flat", "bank+standard"]]
    cupl(f"{EVAL} --bank {save_bank(OTHER)}", tiny)
    assert tables() == [["standard", "bank", "bank+standard"]]


def test_rows_of_version_1_are_replaced_too(animals, tiny):
    cupl(f"{EVAL} --bank {save_bank(ANIMALS)}", tiny)
    stored = next((Path(__file__).parent / "stored/1/results").glob("*refined.json"))
    keys = json.loads(stored.read_text())
    for path in list(Path("out").glob("*.json")):
        old = {key: value for key, value in json.loads(path.read_text()).items() if key in keys}
        path.with_stem(f"old_{path.stem}").write_text(json.dumps(old | {"format_version": 1}))
        path.unlink()
    cupl(f"{EVAL} --bank {save_bank(OTHER, 'b.json')}", tiny)
    assert tables() == [["standard", "b", "b+standard", "bank", "bank+standard"]]
    cupl(f"{EVAL} --bank {save_bank(OTHER)}", tiny)
    assert not list(Path("out").glob("old_*"))


def test_a_changed_bank_makes_its_results_stale(animals, tiny, monkeypatch):
    cupl(f"{EVAL} --bank {save_bank(ANIMALS, 'banks/b.json')}", tiny)
    monkeypatch.chdir("animals")
    assert results_folder.stale(results_folder.read_results(["../out"])) == []
    save_bank(OTHER, "../banks/b.json")
    (message,) = results_folder.stale(results_folder.read_results(["../out"]))
    assert message.startswith("banks/b.json has changed")


@pytest.mark.parametrize("output", ["animals/results", "link/results", "animals"])
def test_results_never_go_into_the_dataset(animals, tiny, output):
    Path("link").symlink_to("animals")
    before = everything_in("animals")
    assert "inside animals" in refused(f"eval --dataset animals --force --output {output}", tiny)
    assert everything_in("animals") == before


def test_only_cupls_own_files_are_replaced(animals, tiny):
    cupl(EVAL, tiny)
    (path,) = Path("out").glob("*.json")
    path.write_text('{"mine": 1}')
    Path("out/notes.json").write_text("not even JSON")
    assert f"{path} was not written by cupl" in refused(EVAL, tiny)
    cupl(f"{EVAL} --force", tiny)
    assert "metrics" in path.read_text() and Path("out/notes.json").read_text() == "not even JSON"


def test_results_hold_no_outside_path_and_their_commands_reproduce_them(
    tiny_dir, tmp_path, monkeypatch
):
    outside = tmp_path / "home" / "alice"
    save_folder(outside / "animals", list(ANIMALS), each=4)
    (outside / "animals/cat/bad.png").write_text("no image")
    (outside / "t.txt").write_text("a {c}, maybe\n")
    shutil.copytree(tiny_dir, outside / "model")
    Path("project").mkdir()
    monkeypatch.chdir("project")
    bank = save_bank(ANIMALS, tmp_path / "project" / "bank.json")
    cupl(
        f"eval --dataset {outside}/animals --templates ../home/alice/t.txt --bank {bank} "
        f"--model local-dir:{outside}/model --skip_unreadable --limit 9 --seed 3 "
        f"--output {tmp_path}/project/out"
    )
    for path, content in everything_in("out").items():
        private = f"alice|{re.escape(str(tmp_path))}|/{getpass.getuser()}/".encode()
        assert not re.search(private, content), path
    assert Path(".cupl/.gitignore").read_text() == "*\n"
    row = results()["bank"]
    assert "--bank bank.json" in row["command"] and ".." not in row["command"]
    cupl(shlex.join(shlex.split(row["command"])[1:]))
    again = results("results")["bank"]
    assert (again["metrics"], again["images_digest"]) == (row["metrics"], row["images_digest"])


def test_published_versions_are_scored_by_name(animals, tiny, hub):  # noqa: F811
    release(ANIMALS, "1.0.0")
    release(V2, "2.0.0")
    cupl(f"{EVAL} --repo {hub} --bank pets {save_bank(OTHER)} --baseline pets@v1.0.0", tiny)
    rows = results()
    assert rows["pets@v2.0.0"]["bank_digest"] == prompt_bank.load("a/banks/pets.json").digest
    assert rows["bank"]["baseline"] == "pets@v1.0.0"
    command = rows["pets@v2.0.0"]["command"]
    assert "--repo ./hub.git --bank pets@v2.0.0" in command
    cupl(command.removeprefix("cupl "))
    assert results("results")["pets@v2.0.0"]["difference"] == rows["pets@v2.0.0"]["difference"]
