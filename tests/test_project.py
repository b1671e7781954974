"""`cupl init` and the real `dvc repro`."""

import json
import re
from pathlib import Path

from fake_service import fails
from helpers import ANIMALS, cupl, picture, refused, save_folder, shell

from cupl_plugin.project.jobs import read_jobs
from cupl_plugin.project.scaffold import TEMPLATES

REPOSITORY = Path(__file__).parents[1]


def ran(folder):
    return set(re.findall(r"Running stage '(.+)'", shell("dvc repro", folder))) - {"inputs"}


def test_this_repository_has_the_pipeline_that_init_writes():
    for name in ("dvc.yaml", "params.yaml"):
        assert (REPOSITORY / name).read_bytes() == (TEMPLATES / name).read_bytes()


def test_init_overwrites_nothing():
    Path(".gitignore").write_text("mine")
    cupl("init --paper")
    assert len(read_jobs().jobs) == 30 and "analytics = False" in Path(".dvc/config").read_text()
    assert len(re.findall("^bank@", shell("dvc stage list"), re.M)) == 30
    ignored = Path(".gitignore").read_text()
    assert "Kept your params.yaml" in cupl("init")
    assert ignored.startswith("mine\n") and Path(".gitignore").read_text() == ignored
    Path("dvc.yaml").write_text("stages: {}")
    assert "another pipeline" in refused("init")


def test_a_mistake_in_a_job_is_named():
    Path("params.yaml").write_text("jobs: {a: {dataset: sample, recipe: base, sample: 3}}")
    assert "jobs.a.sample: unknown key" in refused("stage inputs")


def test_a_teams_project(service, tiny_dir, monkeypatch):
    shell("git init --bare -b main hub.git")
    shell("git clone hub.git a")
    shell("git switch -C main", "a")
    cupl("init a")
    save_folder(Path("a/animals"), list(ANIMALS), each=3)
    Path("a/theirs.json").write_text(json.dumps(ANIMALS, indent=1))
    data = {"dataset": "animals", "model": f"local-dir:{tiny_dir}"}
    asked = {"recipe": "base", "llm": "openai:fake", "base_url": service.url, "samples": 1}
    jobs = {"mine": data | asked, "theirs": data | {"import": "theirs.json"}}
    refine = {"better": {"bank": "theirs", "images": "animals"}}

    def edit(folder, job, **changes):
        jobs[job] = jobs.get(job, {}) | changes
        Path(folder, "params.yaml").write_text(
            json.dumps({"jobs": jobs, "refine": refine}, indent=1)
        )

    edit("a", "mine")
    assert len(ran("a")) == 7 and ran("a") == set()
    assert "bank+standard" in shell("dvc metrics show", "a")
    shell("dvc plots show", "a")
    assert "openai:fake" in Path("a/dvc_plots/index.html").read_text()
    shell("git add --all", "a")
    shell("git commit -m banks", "a")
    cupl("publish a/banks/mine.json --version 1.0.0")

    edit("a", "mine", samples=2)
    assert "out of date" in refused("publish a/banks/mine.json --version 2.0.0")
    assert ran("a") == {"bank@mine", "score@mine", "report"} and len(service.bodies) == 18
    assert "metrics/mine.json" in shell("dvc metrics diff --all", "a")
    picture(777).save("a/animals/cat/0.png")
    assert {"score@mine", "refine@better"} <= ran("a") and len(service.bodies) == 18

    old = Path("a/banks/mine.json").read_bytes()
    service.answer = lambda *_: fails(401, "No")
    edit("a", "mine", samples=3)
    assert "refused the key" in shell("dvc repro", "a", ok=False)
    assert Path("a/banks/mine.json").read_bytes() == old

    # A teammate with no reply cache, on Windows' line ends, asks nothing.
    service.bodies.clear()
    shell("git clone --config core.autocrlf=true hub.git b")
    assert not {"bank@mine", "bank@theirs"} & ran("b")
    for path in Path(".cache").glob("replies*"):
        path.unlink()
    edit("b", "mine", samples=1, limit=6)
    edit("b", "pulled", **data, repo=str(Path("hub.git").resolve()), pull="mine@v1.0.0")
    assert {"score@mine", "score@pulled"} <= ran("b") and not service.bodies
    assert Path("b/banks/pulled.json").read_bytes() == Path("b/banks/mine.json").read_bytes()
