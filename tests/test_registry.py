"""Two teams, with real git, DVC and GTO."""

import json
import shutil
from pathlib import Path

import pytest
import teams
from helpers import ANIMALS, cupl, refused, said, save_bank, shell, texts_of
from teams import PUBLISH, V2, commit, listed, release, state

from prompt_bank import dvc_repo
from prompt_bank.registry import newer_version

hub = teams.hub
STORED = Path(__file__).with_name("stored") / "1"


def test_publish_two_versions_and_pull_each(hub):
    first = Path("a/banks/pets.json").read_bytes()
    cupl("publish a/banks/pets.json --version 1.9.0")
    assert "exists already" in refused("publish a/banks/pets.json --version 1.9.0")
    save_bank(V2, "a/banks/pets.json")
    assert "not committed" in refused("publish a/banks/pets.json --version 1.10.0")
    release(V2, "v1.10.0")

    versions = listed()
    assert [(v, r["dataset"], r["sentences"], r["scores"]) for v, r in versions.items()] == [
        ("1.9.0", "animals", 5, []),
        ("1.10.0", "animals", 5, []),
    ]
    cupl(f"pull {hub} pets --output b/new.json")
    cupl(f"pull {hub} pets@v1.9.0 --output b/old.json")
    assert Path("b/new.json").read_bytes() == Path("a/banks/pets.json").read_bytes()
    pin = json.loads(Path("b/cupl.lock").read_text())[hub]["pets@v1.9.0"]
    assert pin == {key: versions["1.9.0"][key] for key in ("commit", "digest")}
    assert "only '1.9.0', '1.10.0'" in refused(f"pull {hub} pets@v3.0.0 --output b/x.json")
    assert newer_version(hub, "pets", "b/old.json").version == "1.10.0"
    assert newer_version(hub, "pets", "b/new.json") is None
    assert newer_version(hub, "pets@v1.9.0", "b/old.json") is None

    shell(f"dvc get {hub} banks/pets.json --rev pets@v1.9.0 -o got.json", "b")
    assert {Path(f"b/{name}.json").read_bytes() for name in ("old", "got")} == {first}

    shell("git tag --force --annotate -m moved pets@v1.9.0", "a")
    shell("git push --force origin pets@v1.9.0", "a")
    for spelling in (hub, "hub.git/", f"file://{hub}"):
        assert "has moved" in refused(f"pull {spelling} pets@v1.9.0 --output b/old.json")
    assert Path("b/old.json").read_bytes() == first


def test_show_and_diff_read_published_versions(hub):
    release(ANIMALS, "1.0.0")
    release(V2, "1.1.0", "--note", "# Dogs\nbark")
    shown = json.loads(cupl(f"show --repo {hub} pets --json"))
    assert (shown["release"]["version"], shown["release"]["note"]) == ("1.1.0", "# Dogs\nbark")
    assert "pets@v1.0.0" in cupl(f"show --repo {hub} pets@v1.0.0")
    changes = cupl(f"diff --repo {hub} pets@v1.0.0 pets@v1.1.0").splitlines()
    assert changes[0] == "classes: 3 -> 3 (0 added, 0 removed, 1 changed)"
    assert changes[-2:] == ["  - A dog has a wet nose.", "  + A dog barks."]
    assert "Same digest" in cupl(f"diff --repo {hub} pets a/banks/pets.json")
    assert sorted(path.name for path in Path().iterdir()) == ["a", "hub.git"]


def test_gto_withdraws_versions_and_assigns_stages(hub):
    def gto(line):
        shell(f"gto {line}", "a")

    def newest(name="pets"):
        return json.loads(cupl(f"show --repo a {name} --json"))["release"]["version"]

    release(ANIMALS, "1.0.0")
    release(V2, "2.0.0")
    shell("git commit --allow-empty -m preview", "a")
    gto("register pets --version v3.0.0-rc.1 --simple false")
    assert (newest(), newest("pets@v3.0.0-rc.1")) == ("2.0.0", "3.0.0-rc.1")
    gto("assign pets --version v2.0.0 --stage prod")
    gto("assign pets --version v1.0.0 --stage prod")
    assert newest("pets#prod") == "1.0.0"
    gto("deprecate pets v1.0.0 prod")
    assert newest("pets#prod") == "2.0.0"

    gto("deprecate pets v2.0.0")
    assert newest() == "1.0.0"
    assert [r["withdrawn"] for r in listed("a").values()] == [False, True, False]
    assert "withdrawn" in cupl("list a")
    assert "withdrawn pets@v2.0.0" in said("pull a pets@v2.0.0 --output got.json")
    gto("register pets pets@v2.0.0 --version v2.0.0 --force --simple false")
    assert newest() == "2.0.0" and listed("a")["2.0.0"]["sentences"] == 5
    gto("deprecate pets --simple false")
    assert "pets has been withdrawn" in refused("pull a pets --output got.json")


def test_a_lightweight_tag_withdraws_a_version_for_good(hub, monkeypatch):
    release(ANIMALS, "1.0.0")
    save_bank(V2, "a/banks/pets.json")
    with monkeypatch.context() as long_ago:
        long_ago.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        commit()
    cupl("publish a/banks/pets.json --version 2.0.0")
    shell("git push origin HEAD:refs/tags/pets@v2.0.0! HEAD:refs/tags/pets@v3.0.0#1", "a")
    assert [r["withdrawn"] for r in listed().values()] == [False, True, False]
    assert "exists already" in refused("publish a/banks/pets.json --version 3.0.0")


def test_the_first_releases_tags_list_and_pull():
    shell(f"git clone --bare {STORED}/registry.bundle old.git")
    assert [(v, r["classes"]) for v, r in listed("old.git").items()] == [("1.0.0", 3), ("1.1.0", 3)]
    for name, stored in (("animals@v1.0.0", "flat"), ("animals", "refined")):
        cupl(f"pull old.git {name} --output got.json")
        assert Path("got.json").read_bytes() == (STORED / f"{stored}.json").read_bytes()


def test_a_bank_in_a_dvc_remote_and_a_forgotten_push(hub):
    dvc_repo.initialise(Path("a"), subdir=False)
    save_bank(ANIMALS, "a/big.json")
    shell("dvc add big.json", "a")
    commit()
    assert "nothing was published" in refused("publish a/big.json --version 1.0.0")
    shell(f"dvc remote add --default store {Path('store').resolve()}", "a")
    commit()
    cupl("publish a/big.json --version 1.0.0")  # With no `dvc push` before it.
    cupl(f"pull {hub} big --output got.json")
    assert Path("got.json").read_bytes() == Path("a/big.json").read_bytes()

    save_bank(V2, "a/big.json")
    assert "out of date" in refused("publish a/big.json --version 2.0.0")
    shell("dvc add big.json", "a")
    commit()
    shell("git tag --annotate -m by-hand big@v2.0.0", "a")
    shell("git push --follow-tags", "a")
    assert "dvc push" in refused(f"pull {hub} big --output got.json")


def test_a_project_in_a_subfolder(hub):
    save_bank(ANIMALS, "a/prompts/banks/pets.json")
    dvc_repo.initialise(Path("a/prompts").resolve(), subdir=True)
    commit()
    cupl("publish a/prompts/banks/pets.json --version 1.0.0")
    cupl("pull hub.git pets --output got.json")
    shell(f"dvc artifacts get {hub} prompts:pets -o artifact.json")
    shell(f"dvc import {hub} prompts/banks/pets.json --rev prompts=pets@v1.0.0", "a/prompts")
    for copy in ("artifact.json", "a/prompts/pets.json"):
        assert Path(copy).read_bytes() == Path("got.json").read_bytes()


def test_a_pull_replaces_the_publishers_hand_edit_but_not_ones_own(hub):
    def edit(path, old, new):
        Path(path).write_text(Path(path).read_text().replace(old, new))
        cupl(f"seal {path}")

    edit("a/banks/pets.json", "whiskers", "paws")
    commit()
    cupl(PUBLISH)
    for _ in range(2):
        cupl(f"pull {hub} pets --output got.json")
    edit("got.json", "paws", "claws")
    assert "edited by hand" in refused(f"pull {hub} pets --output got.json")


def test_a_pull_replaces_no_other_file(hub):
    release({"ketch": ["Two masts."]}, "1.0.0", name="boats")
    release(ANIMALS, "1.0.0")
    cupl("pull hub.git boats --output boats.json")
    save_bank(V2, "mine.json")
    Path("notes.json").write_text("{}")
    before = {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()}
    for output, cause in {
        "boats.json": "another bank (boats@v1.0.0)",
        "mine.json": "another bank",
        "notes.json": "not a readable bank",
        "cupl.lock": "where pulls are pinned",
        ".": "not a plain file",
        "..": "not a plain file",
        "''": "not a plain file",
        "notes.json/x.json": "not a folder",
    }.items():
        assert cause in refused(f"pull hub.git pets --output {output}")
    assert {path: path.read_bytes() for path in before} == before
    cupl("pull hub.git pets --output mine.json --force")
    assert texts_of("mine.json") == ANIMALS


def test_a_rejected_branch_publishes_no_tag(hub):
    shell(f"git clone {hub} b")
    shell("git commit --allow-empty -m ahead", "b")
    shell("git push", "b")
    Path("a/staged.txt").write_text("unrelated work")
    shell("git add staged.txt", "a")
    before = state()
    assert "nothing was published" in refused(PUBLISH)
    assert state() == before and "No bank" in cupl(f"list {hub}")


@pytest.mark.parametrize("manifest", ["# Ours.\n", "# Ours.\nartifacts:\n", "# Ours.\nvars: []\n"])
def test_publishing_keeps_what_dvc_yaml_had(hub, manifest):
    Path("a/dvc.yaml").write_text(manifest)
    release(ANIMALS, "1.0.0")
    assert Path("a/dvc.yaml").read_text().startswith(manifest)
    cupl("pull hub.git pets --output got.json")


def test_bad_names_and_manifests_get_a_message(hub):
    assert "not a repository" in refused("list -- --upload-pack=x")
    for name in ("../pets", "--all"):
        assert "cannot name a bank" in refused(f"pull --output x.json -- {hub} {name}")
    assert "X.Y.Z" in refused("publish a/banks/pets.json --version=--force")
    assert "limit of 2,000" in refused(PUBLISH, "--note", "x" * 2001)
    shutil.copy("a/banks/pets.json", "a/x.y.json")
    assert "cannot name a bank" in refused("publish a/x.y.json --version 1.0.0")
    for manifest, cause, also_to_publish in (
        ("artifacts: {pets: {path: ../outside.json}}", "leaves the repository", False),
        ("artifacts: {[pets]: {path: x}}", "sequence as a key", True),
        ("artifacts: [pets]", "should have a mapping", True),
        ("artifacts: {pets: banks/pets.json}", "should have a mapping", True),
    ):
        Path("a/dvc.yaml").write_text(manifest)
        commit()
        shell("git tag --force pets@v0.1.0", "a")
        assert cause in refused("pull a pets --output x.json")
        assert (cause if also_to_publish else "already lists") in refused(PUBLISH)
    assert "X.Y.Z" in refused("pull a pets@v1 --output x.json")
