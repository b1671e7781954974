"""The real `dvc repro`, with git."""

import shutil
from pathlib import Path

import pytest
from helpers import ANIMALS, cupl, picture, refused, results, save_folder, shell
from projects import Project, changed_since, commit, edit_and_seal, notes, ran, read

from cupl_plugin.project.jobs import read_jobs
from cupl_plugin.project.state import States
from prompt_bank import load, registry

FIRST_RELEASE = Path(__file__).with_name("stored") / "1" / "project"


def test_a_teams_project(service, tiny_dir, monkeypatch):
    shell("git init --bare -b main hub.git")
    shell("git clone hub.git a")
    monkeypatch.chdir("a")
    shell("git switch -C main")
    Path("plots").mkdir()
    Path("plots/figure1.pdf").write_text("mine")
    cupl("init")
    project = Project(service, tiny_dir)
    project.set("mine", project.asked)
    project.set("theirs", project.imported)
    project.refine("better", bank="theirs", images="animals")
    assert len(ran()) == 7 and ran() == set()
    assert Path("plots/figure1.pdf").read_text() == "mine"
    assert "bank+standard" in shell("dvc metrics show")
    shell("dvc plots show")
    assert "openai:fake" in Path("dvc_plots/index.html").read_text()
    commit()
    cupl("publish banks/mine.json --version 1.0.0")
    shared = shell("git ls-tree -r --name-only mine@v1.0.0").split()
    assert "plots/figure1.pdf" in shared
    assert not [name for name in shared if name.endswith((".png", ".npz", ".html"))]

    # `dvc commit` declares the old scores and the old child current.
    edit_and_seal("banks/theirs.json")
    shell("dvc commit --force")
    commit()
    assert "out of date with its scores" in refused("publish banks/theirs.json --version 1.0.0")
    assert "has changed since it was scored" in refused("stage report")
    assert ran() == {"score@theirs", "refine@better", "score-refined@better", "report"}
    assert not changed_since(notes())
    edited = load("banks/theirs.json").digest
    assert load("banks/better.json").provenance.parent == edited
    commit()
    cupl("publish banks/theirs.json --version 1.0.0")
    score = registry.list_banks("../hub.git")[-1].scores[0]
    assert (score.bank_digest, score.score) == (
        edited,
        results("results/theirs")["theirs"]["score"],
    )

    project.set("mine", samples=2)
    assert ran() == {"bank@mine", "score@mine", "report"} and len(service.bodies) == 6

    # A teammate with the images but no reply cache, on Windows' line ends, asks nothing.
    monkeypatch.chdir("..")
    shell("git clone --config core.autocrlf=true hub.git b")
    shutil.copytree("a/animals", "b/animals")
    for path in Path(".cache").glob("replies*"):
        path.unlink()
    monkeypatch.chdir("b")
    assert ran() == {"score@mine", "score@theirs", "score-refined@better", "report"}
    assert len(service.bodies) == 6
    before = notes()
    picture(777).save("animals/cat/0.png")
    assert changed_since(before) == {"mine.score", "theirs.score", "better.bank", "better.score"}


def test_two_datasets_two_recipes_and_three_seeds_give_one_table(service, tiny_dir):
    project = Project(service, tiny_dir)
    save_folder(Path("farm"), list(ANIMALS)[:2], each=5)
    for dataset in ("animals", "farm"):
        for recipe in ("base", "single"):
            job = {"dataset": dataset, "recipe": recipe, "seeds": [0, 1, 2]}
            project.set(f"{dataset}-{recipe}", project.asked, **job)
    project.run()
    cupl("stage report")
    lines = Path("report.md").read_text().splitlines()
    for recipe in ("base", "single"):
        (row,) = [line for line in lines if line.startswith(f"| {recipe} ")]
        for dataset in ("animals", "farm"):
            metrics = read(f"metrics/{dataset}-{recipe}.json")
            assert f"{100 * metrics['bank']:.2f} ± {100 * metrics['bank_sd']:.2f}" in row

    # Scored by hand and committed, the report is behind though DVC would not say so.
    before = notes()
    cupl("stage score farm-base")
    assert changed_since(before) == {"report"}


@pytest.fixture
def first_release(service):
    """A clone of a project that cupl 0.1 made, with no reply cache."""
    shutil.copytree(FIRST_RELEASE, ".", dirs_exist_ok=True)
    params = Path("params.yaml")
    lines = params.read_text().splitlines()
    moved = [f"  base_url: {service.url}" if "base_url" in line else line for line in lines]
    params.write_text("\n".join(moved) + "\n")


def test_a_project_of_the_first_release_asks_nothing_and_scores_as_before(first_release, service):
    assert "Kept your dvc.yaml" in cupl("init")
    assert {"bank@mine", "bank@tree", "refine@better", "report"} <= ran()
    assert not service.bodies and not changed_since(notes())
    for name in ("mine", "tree", "theirs", "better"):
        bank = Path("banks", f"{name}.json")
        assert bank.read_bytes() == (FIRST_RELEASE / bank).read_bytes()
        row = "bank_saw_images" if name == "better" else "bank"
        assert (
            read(f"metrics/{name}.json")[row] == read(FIRST_RELEASE / f"metrics/{name}.json")[row]
        )

    # There, DVC empties these folders before their stages run.
    for name in ("plots/figure1.pdf", "results/mine/notes.txt"):
        Path(name).write_text("mine")
    refusal = shell("dvc repro --force", ok=False)
    assert "would delete plots/figure1.pdf, results/mine/notes.txt" in refusal
    assert Path("plots/figure1.pdf").exists()
    assert "Wrote dvc.yaml" in cupl("init --force")
    cupl("stage inputs")


def test_the_first_releases_hashes_and_image_seed_hold(first_release):
    jobs = read_jobs()
    for name, seed in (("mine", 1), ("tree", 0)):
        assert States().bank(jobs[name], seed) == load(f"banks/{name}.json").provenance.job
    assert jobs["mine"].scoring.seed == 1
    Path("dvc.yaml").unlink()
    assert read_jobs()["mine"].scoring.seed == 0


def test_the_first_releases_child_is_fitted_again_once_its_images_change(first_release):
    assert "Kept" in cupl("stage bank better")
    picture(5).save("colours/Sea/0.png")
    cupl("stage bank better")
    assert load("banks/better.json").fits


def test_an_edit_to_a_bank_that_the_first_release_imported_is_kept(first_release):
    edit_and_seal("banks/theirs.json")
    assert "Kept" in cupl("stage bank theirs")
    Path("theirs.json").write_text(Path("theirs.json").read_text().replace("green", "long"))
    assert "its job has changed" in refused("stage bank theirs")
