"""Two teams, with real git and DVC."""

import json
import subprocess
from pathlib import Path

import pytest
from helpers import ANIMALS, cupl, refused, save_bank, shell

V2 = ANIMALS | {"dog": ["A dog barks."]}


def commit(folder):
    shell("git add --all", folder)
    shell("git commit -m work", folder)


def state(folder):
    return [shell(f"git {what}", folder) for what in ("show-ref", "status --porcelain")]


@pytest.fixture
def hub():
    """Team A has a committed bank and a remote."""
    shell("git init --bare -b main hub.git")
    shell("git clone hub.git a")
    shell("git switch -C main", "a")
    cupl("init a")
    save_bank(ANIMALS, "a/banks/pets.json")
    commit("a")
    shell("git push -u origin main", "a")
    return str(Path("hub.git").resolve())


def test_publish_two_versions_and_pull_each(hub):
    first = Path("a/banks/pets.json").read_bytes()
    cupl("publish a/banks/pets.json --version 1.9.0")
    assert "exists already" in refused("publish a/banks/pets.json --version 1.9.0")
    save_bank(V2, "a/banks/pets.json")
    assert "not committed" in refused("publish a/banks/pets.json --version 1.10.0")
    commit("a")
    cupl("publish a/banks/pets.json --version v1.10.0")

    listed = json.loads(cupl(f"list {hub} --json"))
    assert [(r["version"], r["dataset"], r["sentences"]) for r in listed] == [
        ("1.9.0", "animals", 5),
        ("1.10.0", "animals", 5),
    ]
    assert "v1.10.0" in cupl(f"list {hub}")
    cupl(f"pull {hub} pets --output b/new.json")
    cupl(f"pull {hub} pets@v1.9.0 --output b/old.json")
    assert Path("b/new.json").read_bytes() == Path("a/banks/pets.json").read_bytes()
    pin = json.loads(Path("b/cupl.lock").read_text())[hub]["pets@v1.9.0"]
    assert pin == {key: listed[0][key] for key in ("commit", "digest")}
    assert "only '1.9.0', '1.10.0'" in refused(f"pull {hub} pets@v3.0.0 --output b/x.json")

    shell("git init", "b")
    shell("dvc init", "b")
    shell(f"dvc get {hub} banks/pets.json --rev pets@v1.9.0 -o got.json", "b")
    shell(f"dvc import {hub} banks/pets.json --rev pets@v1.9.0 -o imported.json", "b")
    shell(f"dvc artifacts get {hub} pets --rev v1.9.0 -o artifact.json", "b")
    for name in ("old", "got", "imported", "artifact"):
        assert Path(f"b/{name}.json").read_bytes() == first

    shell("git tag --force --annotate -m moved pets@v1.9.0", "a")
    shell("git push --force origin pets@v1.9.0", "a")
    for spelling in (hub, "hub.git/", f"file://{hub}"):
        assert "has moved" in refused(f"pull {spelling} pets@v1.9.0 --output b/old.json")
    assert Path("b/old.json").read_bytes() == first


def test_of_two_racing_publishers_one_wins_and_the_other_is_left_as_it_was(hub):
    shell(f"git clone {hub} b")
    save_bank(V2, "b/banks/pets.json")
    commit("b")
    before = {team: state(team) for team in "ab"}
    command = ["cupl", "publish", "banks/pets.json", "--version", "1.0.0"]
    runs = {team: subprocess.Popen(command, cwd=team) for team in "ab"}
    winner, loser = sorted(runs, key=lambda team: runs[team].wait())
    assert (runs[winner].returncode, runs[loser].returncode) == (0, 1)
    assert state(loser) == before[loser]
    cupl(f"pull {hub} pets --output got.json")
    assert Path("got.json").read_bytes() == Path(winner, "banks/pets.json").read_bytes()


def test_a_rejected_branch_publishes_no_tag(hub):
    shell(f"git clone {hub} b")
    shell("git commit --allow-empty -m ahead", "b")
    shell("git push", "b")
    Path("a/staged.txt").write_text("unrelated work")
    shell("git add staged.txt", "a")
    before = state("a")
    assert "nothing was published" in refused("publish a/banks/pets.json --version 1.0.0")
    assert state("a") == before and "No bank" in cupl(f"list {hub}")


def test_a_bank_in_a_dvc_remote_and_a_forgotten_push(hub):
    save_bank(ANIMALS, "a/big.json")
    shell("dvc add big.json", "a")
    commit("a")
    assert "nothing was published" in refused("publish a/big.json --version 1.0.0")
    shell(f"dvc remote add --default store {Path('store').resolve()}", "a")
    commit("a")
    cupl("publish a/big.json --version 1.0.0")  # With no `dvc push` before it.
    cupl(f"pull {hub} big --output got.json")
    assert Path("got.json").read_bytes() == Path("a/big.json").read_bytes()

    save_bank(V2, "a/big.json")
    assert "out of date" in refused("publish a/big.json --version 2.0.0")
    shell("dvc add big.json", "a")
    commit("a")
    shell("git tag --annotate -m by-hand big@v2.0.0", "a")
    shell("git push --follow-tags", "a")
    assert "dvc push" in refused(f"pull {hub} big --output got.json")


def test_a_pull_replaces_the_publishers_hand_edit_but_not_ones_own(hub):
    def edit(path, old, new):
        Path(path).write_text(Path(path).read_text().replace(old, new))
        cupl(f"seal {path}")

    edit("a/banks/pets.json", "whiskers", "paws")
    commit("a")
    cupl("publish a/banks/pets.json --version 1.0.0")
    for _ in range(2):
        cupl(f"pull {hub} pets --output got.json")
    edit("got.json", "paws", "claws")
    assert "edited by hand" in refused(f"pull {hub} pets --output got.json")


def test_a_project_in_a_subfolder():
    shell("git init --bare hub.git")
    shell("git clone hub.git a")
    cupl("init a/prompts")
    save_bank(ANIMALS, "a/prompts/banks/pets.json")
    commit("a")
    cupl("publish a/prompts/banks/pets.json --version 1.0.0")
    cupl("pull hub.git pets --output got.json")
    shell(f"dvc artifacts get {Path('hub.git').resolve()} prompts:pets -o artifact.json")
    assert Path("got.json").read_bytes() == Path("artifact.json").read_bytes()


def test_names_cannot_become_options_or_paths(hub):
    assert "not a repository" in refused("list -- --upload-pack=x")
    for name in ("../pets", "--all", "pets@v1"):
        assert "Error" in refused(f"pull --output x.json -- {hub} {name}")
    assert "X.Y.Z" in refused("publish a/banks/pets.json --version=--force")
    assert "cannot name a bank" in refused(
        f"publish {save_bank(ANIMALS, 'a/x.y.json')} --version 1.0.0"
    )
    Path("a/dvc.yaml").write_text("artifacts: {pets: {path: ../outside.json}}")
    commit("a")
    shell("git tag pets@v1.0.0", "a")
    assert "leaves the repository" in refused("pull a pets --output x.json")
