"""`cupl init`, and what a pipeline may do to the files around it."""

import shutil
from pathlib import Path

import pytest
from helpers import ANIMALS, cupl, picture, refused, said, save_bank, save_folder, shell
from projects import Project, edit_and_seal

from cupl_plugin.project import layout, outs
from cupl_plugin.project.layout import TEMPLATES

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture
def project(service, tiny_dir):
    cupl("init")
    Path(".git/info/exclude").write_text("/.cache/\n")
    return Project(service, tiny_dir)


def write(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def would_commit():
    return set(
        shell("git -c core.quotePath=false ls-files --others --exclude-standard").splitlines()
    )


def test_this_repository_has_the_pipeline_that_init_writes():
    for name in ("dvc.yaml", "params.yaml"):
        assert (REPOSITORY / name).read_bytes() == (TEMPLATES / name).read_bytes()


def test_every_output_persists_and_is_guarded():
    stages = layout.read_mapping(TEMPLATES / "dvc.yaml")["stages"]
    listed = {}
    for stage in (stage.get("do", stage) for stage in stages.values()):
        for out in stage["outs"] + stage.get("metrics", []):
            listed |= out
    assert all(flags == {"cache": False, "persist": True} for flags in listed.values())
    guarded = {path.as_posix() for path in outs.targets(["${key}"]) if path.parent != layout.NOTES}
    assert listed.keys() - {".inputs", "banks/${key}.json", "results/${key}"} == guarded


def test_init_keeps_what_is_there_and_can_be_repeated():
    write(".gitignore")
    for name in ("plots/figure1.pdf", "report.pdf", "results/mine.json"):
        write(name)
    cupl("init")
    assert "analytics = False" in Path(".dvc/config").read_text()
    assert {"plots/figure1.pdf", "report.pdf", "results/mine.json"} <= would_commit()
    ignored = Path(".gitignore").read_text()
    assert "Kept your params.yaml" in cupl("init --force")
    assert ignored.startswith("mine\n") and Path(".gitignore").read_text() == ignored


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report.tex", "\\documentclass{article}"),
        ("report.html", "<p>Mine"),
        ("plots/model.csv", "epoch,loss"),
        ("plots/sweep.json", '{"data": "<DVC_METRIC_DATA>"}'),
        ("metrics/sample-base.json", '{"accuracy": 1}'),
        ("banks/sample-full.json", '["HSBC"]'),
        ("results", "a file"),
        ("params.yaml", "n_jobs: 4"),
        ("params.yaml", "jobs: 4"),
        ("params.yaml", "jobs: {train: {dataset: mnist}}"),
        ("params.yaml", "# jobs: none yet"),
        ("dvc.yaml", "stages: {train: {cmd: python train.py}}"),
        ("dvc.yaml", "["),
    ],
)
def test_init_refuses_a_file_of_the_users_by_name_and_force_moves_it_aside(name, text):
    write(name, text)
    write(f"{name}.bak", "older")
    assert refused("init").startswith(f"Error: {name} ")
    assert Path(name).read_text() == text and not Path(".git").exists()
    assert f"Moved {name} to {name}.bak1" in cupl("init --force")
    assert [Path(f"{name}.bak{n}").read_text() for n in ("", 1)] == ["older", text]
    cupl("stage inputs")


def test_init_keeps_the_artifacts_of_a_repository_that_only_publishes():
    write("dvc.yaml", "artifacts:\n  zoo: {path: zoo.json, type: prompt-bank}\n")
    cupl("init")
    pipeline = layout.pipeline()
    assert pipeline["artifacts"]["zoo"]["path"] == "zoo.json" and "report" in pipeline["stages"]


@pytest.mark.parametrize("name", ["report.md", "metrics/a.json", "plots/llm.csv", ".inputs/a.bank"])
def test_a_file_that_arrives_after_init_stops_the_first_stage(project, name):
    project.set("a", project.imported)
    write(name)
    message = refused("stage inputs")
    assert f"{name} was not written by cupl" in message and "--force" not in message


def test_an_unrelated_bank_is_not_replaced(project, service):
    project.set("a", project.asked)
    save_bank({"tench": ["A fish."]}, "banks/a.json", name="fish")
    assert "banks/a.json holds another bank (fish" in refused("stage bank a")
    Path("banks/a.json").unlink()
    cupl(f"generate --dataset animals --recipe base {service.flags} --output banks/a.json")
    service.bodies.clear()
    cupl("stage inputs")
    assert "banks/a.json holds another bank (a" in refused("stage bank a")
    project.set("b", project.remove("a"))
    cupl("stage inputs")
    assert Path("banks/a.json").exists() and not service.bodies


def test_a_removed_job_or_seed_leaves_only_what_the_user_wrote(project):
    project.set("stays", project.asked, seeds=[0, 1, 2])
    project.set("goes", project.asked, seeds=[3, 4])
    project.set("edited", project.imported)
    project.run()
    mine = [
        "results/goes/notes.txt",
        "metrics/mine.json",
        ".inputs/mine.txt",
        "banks/stays-seed9.json",
    ]
    for name in mine:
        write(name)
    edit_and_seal("banks/edited.json")
    project.remove("goes")
    project.remove("edited")
    project.set("stays", seeds=[0, 2])
    assert "banks/edited.json belongs to no job, and stays" in said("stage inputs")
    folders = ("banks", "metrics", ".inputs", "results/goes", "results/edited")
    left = {p.as_posix() for folder in folders for p in Path(folder).rglob("*")}
    ours = {"banks/stays.json", "banks/stays-seed2.json", "metrics/stays.json", ".inputs/report"}
    ours |= {"metrics/stays.scores", ".inputs/stays.bank", ".inputs/stays.score"}
    assert left == {*ours, *mine, "banks/edited.json"} and not Path("results/edited").exists()


def test_no_image_is_committed_but_what_a_teammate_needs_is(project):
    save_folder(Path("odd [name] *"), list(ANIMALS), each=1)
    save_folder(Path("mixed"), list(ANIMALS), each=1)
    shutil.copy("theirs.json", "mixed/sentences.json")
    save_folder(Path("photos"), ["unsorted"], each=2)
    picture(1).save("loose.JPG")
    write("labels.csv", "image,label\nloose.JPG,cat\n")
    write("notes/figure.JPG")
    project.set("a", project.imported)
    project.set("b", project.imported, dataset="odd [name] *")
    project.set("c", project.data | {"import": "mixed/sentences.json"}, dataset="mixed")
    project.refine("fit", bank="a", images="photos", labels="labels.csv")
    assert "so that no image is committed" in said("stage inputs")
    assert not [name for name in would_commit() if name.endswith((".png", "loose.JPG"))]
    assert {"mixed/sentences.json", "labels.csv", "notes/figure.JPG"} <= would_commit()
    before = Path(".gitignore").read_text()
    cupl("stage inputs")
    assert Path(".gitignore").read_text() == before


@pytest.mark.parametrize("line", ["!/animals/", "!animals/**", "!*.png"])
def test_images_that_the_user_wants_in_git_stay_there(project, line):
    write(".gitignore", f"{line}\n")
    project.set("a", project.imported)
    cupl("stage inputs")
    assert "animals/cat/0.png" in would_commit()


def test_images_beside_a_project_in_a_subfolder_are_ignored_too(service, tiny_dir, monkeypatch):
    shell("git init --quiet")
    project = Project(service, tiny_dir)
    write("prompts/results/mine.txt")
    cupl("init prompts")
    monkeypatch.chdir("prompts")
    project.set("a", project.asked, dataset="../animals")
    project.run()
    monkeypatch.chdir("..")
    seen = {name for name in would_commit() if "animals" in name or "results" in name}
    assert seen == {"prompts/results/mine.txt"}
