"""When a job's bank is kept, and when it is made again."""

import json
import re
import shutil
from pathlib import Path

import pytest
from fake_service import fails, prompt_of, says
from helpers import ANIMALS, cupl, refused, results, save_folder, shell, texts_of
from projects import Project, changed_since, commit, edit_and_seal, notes, other_weights, read

from prompt_bank import load


@pytest.fixture
def project(service, tiny_dir):
    return Project(service, tiny_dir)


def forget_the_cache():
    shutil.rmtree(".cache")


def publish_theirs(version, sentence):
    if not Path("them").exists():
        shell("git init --quiet --bare -b main hub.git")
        shell("git clone --quiet hub.git them")
        shell("git switch -C main", "them")
    Path("new.json").write_text(json.dumps({name: [sentence] for name in ANIMALS}))
    cupl("import new.json --format cupl --dataset animals --output them/zoo.json --force")
    shell("git add --all", "them")
    shell("git commit --message bank", "them")
    cupl(f"publish them/zoo.json --version {version}")


def test_without_the_reply_cache_only_what_the_bank_lacks_is_bought(project, service):
    project.set("a", project.asked)
    project.make()
    before = texts_of("banks/a.json")
    forget_the_cache()
    service.bodies.clear()
    project.set("a", limit=6, concurrency=2)
    assert "Kept banks/a.json" in project.make() and not service.bodies

    save_folder(Path("animals"), ["owl"], each=1)
    project.make()
    assert ["owl" in prompt_of(body) for body in service.bodies] == [True]
    assert before.items() < texts_of("banks/a.json").items()
    project.set("a", samples=2)
    project.make()
    assert len(service.bodies) == 1 + 4


def test_renaming_a_job_or_reordering_its_seeds_buys_nothing(project, service):
    project.set("a", project.asked, seeds=[0, 1])
    project.make()
    first, second = texts_of("banks/a.json"), texts_of("banks/a-seed1.json")
    for path in Path(".cache").glob("replies*"):
        path.unlink()
    project.set("b", project.remove("a"))
    project.make()
    project.set("b", seeds=[1, 0])
    project.make()
    assert {path.name for path in Path("banks").iterdir()} == {"b.json", "b-seed0.json"}
    assert [texts_of("banks/b.json"), texts_of("banks/b-seed0.json")] == [second, first]
    assert first != second and len(service.bodies) == 6 and load("banks/b.json").name == "b"


def test_a_failed_stage_leaves_the_old_bank(project, service):
    project.set("a", project.asked)
    project.make()
    before = Path("banks/a.json").read_bytes()
    service.answer = lambda *_: fails(400, "Out of order")
    project.set("a", samples=2)
    assert "Out of order" in refused("stage bank a")
    assert Path("banks/a.json").read_bytes() == before
    # So not even `dvc commit` can pass it off as the changed job's.
    assert "a.bank" in changed_since(notes())


def test_the_llms_seed_and_the_images_seed_are_apart(project, service):
    project.set("a", project.asked, limit=6)
    project.set("b", project.asked, limit=6, seed=1)
    project.run()
    images = results("results/a")["standard"]["images_digest"]
    assert results("results/b")["standard"]["images_digest"] == images
    assert texts_of("banks/a.json") != texts_of("banks/b.json")
    forget_the_cache()
    project.set("a", limit_seed=1)
    project.run()
    assert results("results/a")["standard"]["images_digest"] != images
    assert len(service.bodies) == 6 and len(list(Path("results/a").glob("*.json"))) == 3


@pytest.fixture
def local_llm():
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.GPT2Config(n_embd=16, n_layer=1, n_head=2, vocab_size=50257)
    model = transformers.GPT2LMHeadModel(config)
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    # With random weights it would never end a sentence: have it say " red" and "." alone.
    with torch.no_grad():
        model.transformer.ln_f.weight.zero_()
        model.transformer.ln_f.bias.fill_(1)
        model.lm_head.weight[tokenizer(" red fur tail.").input_ids] = 2
    model.save_pretrained("llm")
    tokenizer.save_pretrained("llm")
    return {"llm": "hf:llm", "base_url": None, "samples": 2}


def test_new_weights_of_a_local_llm_make_a_new_bank(project, local_llm):
    project.set("a", project.asked, **local_llm)
    project.make()
    before, revision = notes(), load("banks/a.json").provenance.llm_revision
    other_weights("llm")
    assert changed_since(before) == {"a.bank", "a.score"}
    project.make()
    assert load("banks/a.json").provenance.llm_revision != revision
    before = notes()
    shutil.rmtree("llm")  # As in a clone.
    assert not changed_since(before) and "Kept banks/a.json" in project.make()


def test_small_jobs_of_one_local_llm_load_it_once(project, local_llm):
    project.set("a", project.asked, **local_llm, seeds=[0, 1])
    project.set("b", project.asked, **local_llm, recipe="base")
    project.set("broken", project.asked, **local_llm, recipe="meta")
    project.set("paid", project.asked)
    cupl("stage bank a")
    assert {path.name for path in Path("banks").iterdir()} == {"a.json", "a-seed1.json"}
    assert not {"torch", "transformers"} & imported_by("stage bank b")
    ahead = Path("banks/b.json").read_bytes()
    forget_the_cache()
    shutil.rmtree("banks")
    project.remove("a")
    project.set("b", concurrency=64)  # A job with limits of its own works alone.
    cupl("stage bank b")
    assert Path("banks/b.json").read_bytes() == ahead
    assert "needs --description" in refused("stage bank broken")


def imported_by(line):
    trace = shell(f"python -X importtime -m cupl_plugin {line}")
    return {row.rpartition("|")[2].strip() for row in trace.splitlines()}


def test_small_jobs_of_one_dataset_load_clip_once(project):
    project.set("a", project.asked)
    project.set("b", project.imported)
    project.make()
    cupl("stage score a")
    assert "torch" not in imported_by("stage score b") and read("metrics/b.json")["bank"] >= 0


def test_a_new_checkpoint_clusters_a_hierarchy_again(project, service, tiny_dir):
    service.answer = lambda body, _: says(f"- feature {len(prompt_of(body))}\n- soft fur\n")
    shutil.copytree(tiny_dir, "clip")
    project.set("a", project.asked, recipe="hierarchy", model="local-dir:clip")
    project.make()
    before, weights = notes(), load("banks/a.json").provenance.clip["weights"]
    other_weights("clip")
    assert "a.bank" in changed_since(before)
    project.make()
    assert load("banks/a.json").provenance.clip["weights"] != weights


def test_a_changed_wordnet_database_gives_new_definitions(project):
    shutil.copytree("/usr/share/wordnet", "words")
    project.set("a", project.data, recipe="wordnet", wordnet_dir="words")
    project.make()
    before, nouns = notes(), Path("words/data.noun")
    assert "feline mammal" in texts_of("banks/a.json")["cat"][0]
    nouns.write_bytes(nouns.read_bytes().replace(b"feline mammal", b"FELINE MAMMAL"))
    assert "a.bank" in changed_since(before)
    project.make()
    assert "FELINE MAMMAL" in texts_of("banks/a.json")["cat"][0]


@pytest.mark.parametrize("source", ["generate", "import", "pull", "refine"])
def test_a_sealed_edit_stays_until_its_job_changes(project, source):
    if source == "pull":
        publish_theirs("1.0.0", "One.")
        publish_theirs("2.0.0", "Two.")
        project.set("a", project.data, repo="hub.git", pull="zoo@v1.0.0")
    elif source == "refine":
        project.set("parent", project.imported)
        project.refine("a", bank="parent")
    else:
        project.set("a", project.asked if source == "generate" else project.imported)
    project.run()
    before = notes()
    edit_and_seal("banks/a.json")
    edited = load("banks/a.json").digest
    assert changed_since(before) == {"a.score"}
    assert "Keeping your changes to banks/a.json" in project.run()
    assert {score["bank_digest"] for score in read("metrics/a.scores")["a"]} == {edited}
    assert not changed_since(notes())

    change = {
        "generate": {"samples": 2},
        "import": {"licence": "MIT"},
        "pull": {"pull": "zoo@v2.0.0"},
    }
    project.set(
        "a",
        None,
        "refine" if source == "refine" else "jobs",
        **change.get(source, {"images": "animals"}),
    )
    message = refused("stage bank a")
    assert "edited by hand, and its job has changed" in message and "--force" not in message
    assert load("banks/a.json").digest == edited
    if source == "generate":
        Path("banks/a.json").write_text(
            re.sub(r'\n *"job": .*', "", Path("banks/a.json").read_text())
        )
        assert "Keeping your changes" in project.make()


def test_an_unsealed_edit_is_neither_scored_nor_lost(project):
    project.set("a", project.imported)
    project.make()
    path = Path("banks/a.json")
    path.write_text(path.read_text().replace("whiskers", "wings"))
    for stage in ("inputs", "bank a", "score a"):
        assert "cupl seal" in refused(f"stage {stage}")
    assert "wings" in path.read_text()


def test_a_merged_bank_in_a_jobs_place_is_kept(project):
    project.set("a", project.asked)
    project.make()
    Path("fix.json").write_text('{"cat": ["A cat purrs."]}')
    cupl("import fix.json --format cupl --dataset animals --output cat.json")
    cupl("merge banks/a.json cat.json --output merged.json")
    Path("merged.json").replace("banks/a.json")
    project.make()
    assert texts_of("banks/a.json")["cat"] == ["A cat purrs."]
    project.set("a", samples=2)
    assert "its job has changed" in refused("stage bank a")


def test_an_unpinned_job_says_when_a_newer_version_exists(project):
    publish_theirs("1.0.0", "One.")
    project.set("floating", project.data, repo="hub.git", pull="zoo")
    project.set("pinned", project.data, repo="hub.git", pull="zoo@v1.0.0")
    assert "newer" not in project.make() + project.make()
    before = notes()
    publish_theirs("1.1.0", "Newer.")
    assert not changed_since(before)
    output = project.make()
    assert "floating: a newer version exists, zoo@v1.1.0" in output and "pinned:" not in output
    assert texts_of("banks/floating.json")["cat"] == ["Newer."]
    assert texts_of("banks/pinned.json")["cat"] == ["One."]

    Path("hub.git").rename("offline")
    cupl("stage inputs")
    assert "Kept" in cupl("stage bank pinned")


def test_a_job_may_be_another_jobs_baseline(project):
    project.set("a", project.asked)
    project.set("b", project.imported, baseline="a")
    project.run()
    assert results("results/b")["b"]["baseline"] == "a"
    assert set(read("metrics/b.json")) == {"standard", "bank", "bank+standard"}
    assert list(read("metrics/b.scores")) == ["b"]
    before = notes()
    assert not changed_since(before)
    project.set("a", samples=2)
    assert changed_since(before) == {"a.bank", "a.score", "b.score"}


def test_committed_files_hold_no_path_above_the_project(project, tmp_path, tiny_dir, monkeypatch):
    cupl("init inner")
    monkeypatch.chdir("inner")
    outside = {"dataset": str(tmp_path / "animals"), "import": str(tmp_path / "theirs.json")}
    project.set("a", project.imported, **outside, models=[f"local-dir:{tiny_dir},"])
    project.refine("fit", bank="a", images=outside["dataset"])
    project.run()
    commit()
    shared = set(shell("git ls-files").split()) - {"params.yaml"}
    assert {"metrics/a.json", "metrics/fit.scores", "banks/fit.json"} <= shared
    for name in shared:
        assert str(tmp_path.parent) not in Path(name).read_text(), name
