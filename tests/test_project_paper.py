"""`cupl init --paper`."""

import hashlib
import json
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import cupl, refused, said, save_folder, shell, texts_of

from cupl_plugin import stock
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.datasets.sources.webdataset import write_webdataset
from cupl_plugin.project import layout
from cupl_plugin.project.jobs import read_jobs

AUTHORS = "https://raw.githubusercontent.com"
SUPPLIED = ("ucf101", "kinetics700", "birdsnap")


@pytest.fixture
def mirror():
    Path("mirror").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=Path("mirror").resolve())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def keep_only(name, mirror, tiny_dir, classes, **changes):
    """One of the paper's jobs, with made-up sentences where the authors' would be."""
    job = layout.read_mapping(layout.PARAMS)["jobs"][name]
    sentences = json.dumps({own: [f"This is a {own}."] for own in classes}).encode()
    copy = Path(job["import"].replace(AUTHORS, "mirror"))
    copy.parent.mkdir(parents=True)
    copy.write_bytes(sentences)
    job |= {"import": job["import"].replace(AUTHORS, mirror), "models": [f"local-dir:{tiny_dir},"]}
    job |= {"sha256": hashlib.sha256(sentences).hexdigest()} | changes
    return job, copy


def save_jobs(**jobs):
    layout.PARAMS.write_text(json.dumps({"jobs": jobs, "refine": {}}))


def test_the_authors_files_are_pinned_and_need_no_key():
    output = cupl("init --paper")
    jobs = read_jobs()
    assert len(jobs) == 30 == len(re.findall("^bank@", shell("dvc stage list"), re.M))
    for name, job in jobs.items():
        recipe = name.rpartition("-")[2]
        pinned = rf"{AUTHORS}/sarahpratt/CuPL/[0-9a-f]{{40}}/all_prompts/{recipe}_prompts/\w+\.json"
        assert re.fullmatch(pinned, job.imported.file) and not job.llm.name
        assert name == "imagenet1k-full" or re.fullmatch("[0-9a-f]{64}", job.imported.sha256)
    assert {job.data.name for job in jobs.values() if job.skipped} == set(SUPPLIED)
    assert all(f"{name} is skipped until" in output for name in SUPPLIED)
    cupl("stage inputs")


def test_generating_afresh_is_one_flag_away():
    assert "--llm goes with --paper" in refused("init --llm openai:any")
    cupl("init --paper --llm openai:any")
    jobs = read_jobs()
    assert len(jobs) == 30 and {job.llm.name for job in jobs.values()} == {"openai:any"}
    assert all(name.endswith(job.recipe.recipe) for name, job in jobs.items())


def test_the_papers_figures_stand_beside_ours_and_absent_datasets_are_named(mirror, tiny_dir):
    cupl("init --paper")
    save_folder(Path("images"), ["apple", "bed"], each=2)
    write_webdataset(open_dataset(DatasetSpec("images")), Path("mirror/cifar100"))
    root = f"{mirror}/cifar100"
    cifar, copy = keep_only("cifar100-full", mirror, tiny_dir, ["apple", "bed"], dataset_root=root)
    birds, _ = keep_only("birdsnap-base", mirror, tiny_dir, ["heron", "swift"])
    save_jobs(cifar=cifar, birds=birds)
    stages = ["inputs", "bank cifar", "bank birds", "score cifar", "score birds", "report"]
    output = [said(f"stage {stage}") for stage in stages]
    assert "Skipped birds: you must supply its dataset, in data/birdsnap" in output[-1]
    assert all(figure in Path("report.md").read_text() for figure in ("78.26", "78.57"))
    for out in ("banks/birds.json", "results/birds", "metrics/birds.json", "metrics/birds.scores"):
        assert Path(out).exists()  # Or DVC would fail.

    copy.write_text('{"apple": ["Changed."], "bed": ["Changed."]}')
    before = Path(".inputs/birds.score").read_text()
    save_folder(Path("data/birdsnap"), ["heron", "swift"], each=2)
    assert "Skipped" not in "".join(said(f"stage {stage}") for stage in stages)
    assert Path(".inputs/birds.score").read_text() != before
    assert "51.11" in Path("report.md").read_text()
    assert texts_of("banks/cifar.json")["bed"] == ["This is a bed."]
    Path("banks/cifar.json").unlink()
    assert cifar["sha256"] in refused("stage bank cifar")


def test_the_flowers_of_the_downloaded_copy_meet_the_papers_names(mirror, tiny_dir):
    cupl("init --paper")
    papers = stock.packaged_classes("flowers")
    theirs = {"air plant": "ball moss", "pink and yellow dahlia": "pink-yellow dahlia?"}
    theirs |= {"globe flower": "globe-flower"}
    save_folder(Path("images"), ["a", "b"], each=1)
    write_webdataset(open_dataset(DatasetSpec("images")), Path("copy"))
    Path("copy/classnames.txt").write_text("".join(f"{theirs.get(n, n)}\n" for n in papers))
    save_jobs(flowers=keep_only("flowers-base", mirror, tiny_dir, papers, dataset_root="copy")[0])
    cupl("stage bank flowers")
    assert "flowers+standard" in cupl("stage score flowers")
