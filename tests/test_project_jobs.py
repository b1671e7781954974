"""params.yaml: its keys, and its mistakes."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import cupl, refused
from projects import Project, changed_since, notes

from cupl_plugin.cli import main
from cupl_plugin.project import keys
from cupl_plugin.project.jobs import read_jobs
from cupl_plugin.project.state import States
from cupl_plugin.settings import LlmSpec, RecipeSpec, settings_of

MANUAL = Path(__file__).parents[1] / "docs" / "pipelines.md"
# The pipeline names its own files, replaces nothing of the user's, and prints tables.
NO_KEY = {"output", "force", "json", "bank", "name"}


def spellings(model):
    return {
        spelling
        for key, field in model.model_fields.items()
        for spelling in getattr(field.validation_alias, "choices", [key])
    }


def job_from(text, top=""):
    Path("params.yaml").write_text(f"{top}\njobs:\n  a: {{{text}}}\nrefine:\n")
    return read_jobs()["a"]


@pytest.mark.parametrize("command", ["generate", "import", "pull", "eval", "refine"])
def test_every_flag_has_a_job_key(command):
    known = spellings(keys.refine_keys() if command == "refine" else keys.job_keys())
    options = [p for p in main.commands[command].params if p.param_type_name == "option"]
    flags = {option.opts[0].removeprefix("--") for option in options}
    assert flags and flags - NO_KEY <= known


def test_the_manual_lists_every_key_and_its_examples_are_valid():
    page = MANUAL.read_text(encoding="utf-8")
    for key in keys.job_keys().model_fields | keys.refine_keys().model_fields:
        assert f"`{key}`" in page
    Path("params.yaml").write_text(re.search("```yaml(.+?)```", page, re.S)[1])
    assert [job.kind for job in read_jobs().values()] == ["generate", "import", "pull", "refine"]


def test_keys_reach_their_settings():
    job = job_from(
        "dataset: d, recipe: base, classes: c.csv, column: 2, bf16: true, no_images: true,"
        "seed: 3, limit_seed: 4, lambda: 1, test_split: val, pretrained_model: 'A,b', limit: "
    )
    assert (job.listed.column, job.data.split, job.recipe.base_weight) == ("2", "val", 1.0)
    assert job.clip.bf16 and not job.llm.llm_bf16 and not job.scoring.thumbnails
    assert (job.seeds, job.scoring.seed, job.scoring.limit) == ((3,), 4, None)
    assert [(m.model, m.pretrained, m.bf16) for m in job.models] == [("A", "b", True)]


def test_variables_are_expanded_as_dvc_does():
    Path("dvc.yaml").write_text("vars:\n  - kind: base\n")
    job = job_from(
        'dataset: "${root}/x", samples: "${n.each}", recipe: "${kind}", subject: \'\\${a} {}\'',
        top="root: data\nn: {each: 3}",
    )
    assert (job.data.name, job.recipe.samples, job.recipe.recipe) == ("data/x", 3, "base")
    assert job.recipe.subject == "${a} {}"
    Path("params.yaml").write_text("jobs: {a: {dataset: '${nowhere}', recipe: base}}")
    assert "nowhere" in refused("stage inputs")


def test_a_changed_variable_changes_the_notes(service, tiny_dir):
    project = Project(service, tiny_dir)
    project.params["n"] = 1
    project.set("a", project.asked, samples="${n}")
    project.make()
    before = notes()
    project.params["n"] = 2
    project.save()
    assert changed_since(before) == {"a.bank", "a.score"}


def test_every_deciding_setting_of_a_recipe_or_an_llm_changes_the_banks_hash():
    job = job_from("dataset: sample, recipe: base, llm: 'openai:x'")
    before = States().bank(job, 0)
    for part, group in (("recipe", RecipeSpec), ("llm", LlmSpec)):
        for setting in settings_of(group):
            if setting.key not in ("seed", "wordnet_dir"):
                value = {str: "full", bool: True}.get(setting.kind, 7)
                other = replace(job, **{part: replace(getattr(job, part), **{setting.name: value})})
                assert (States().bank(other, 0) != before) == setting.decides, setting.key
    assert States().bank(job, 1) != before


@pytest.mark.parametrize(
    ("jobs", "cause"),
    [
        ("a: {dataset: d, recipe: base, sample: 3}", "jobs.a.sample: unknown key"),
        ("a: {recipe: base}", "jobs.a.dataset: Field required"),
        ("a: {dataset: d}", "jobs.a: needs exactly one of"),
        ("a: {dataset: d, pull: x}", "'pull' and 'repo' go together"),
        ("a: {dataset: d, recipe: base, limit: 0}", "jobs.a.limit: Input should be greater"),
        ("a: {dataset: d, import: x, format: csv}", "jobs.a.format: Input should be 'cupl'"),
        ("a: {dataset: d, import: x, seeds: [0, 1]}", "need 'recipe' and 'llm'"),
        ("a: {dataset: d, recipe: base, llm: x, seeds: [1, 1]}", "each seed once"),
        ("a: {dataset: d, recipe: base, llm: x, seeds: [1], seed: 2}", "the place of 'seed'"),
        ("a: {dataset: d, recipe: base, llm: x, seeds: [-1]}", "jobs.a.seeds.0: Input should be"),
        ("a.b: {dataset: d, recipe: base}", "'a.b' cannot name a bank"),
        ("a: 3", "jobs.a: Input should be"),
        ("", "jobs: Dictionary should have at least 1 item"),
        (
            "a: {dataset: d, recipe: r, llm: x, seeds: [0, 1]}, A-seed1: {dataset: d, import: x}",
            "two jobs would write the bank 'a-seed1'",
        ),
    ],
)
def test_a_mistake_is_named(jobs, cause):
    Path("params.yaml").write_text(f"jobs: {{{jobs}}}")
    assert cause in refused("stage inputs")


def test_a_refine_entry_needs_a_job_and_a_name_of_its_own():
    for entry in ("b: {bank: c}", "a: {bank: a}"):
        Path("params.yaml").write_text(
            f"jobs: {{a: {{dataset: d, import: x}}}}\nrefine: {{{entry}}}"
        )
        assert "a name of its own and a job as 'bank'" in refused("stage inputs")


def test_a_cloned_params_file_cannot_send_the_openai_key_elsewhere(service, tiny_dir, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone")
    monkeypatch.setenv("THEIR_KEY", "for-their-server")
    project = Project(service, tiny_dir)
    project.set("a", project.asked, api_key_env="OPENAI_API_KEY")
    for stage in ("inputs", "bank a"):
        assert "goes only to OpenAI or to OPENAI_BASE_URL" in refused(f"stage {stage}")
    assert not service.bodies

    project.set("a", api_key_env=None)
    project.make()
    project.set("a", api_key_env="THEIR_KEY", samples=2)
    assert f"The key in THEIR_KEY goes to {service.url}" in project.make()
    assert service.keys == {None, "Bearer for-their-server"}

    monkeypatch.setenv("OPENAI_BASE_URL", service.url)
    project.set("a", api_key_env="OPENAI_API_KEY", samples=3)
    cupl("stage bank a")
    assert "Bearer sk-for-openai-alone" in service.keys


def test_a_dry_run_prints_the_plan_and_makes_nothing(service, tiny_dir):
    project = Project(service, tiny_dir)
    project.set("a", project.asked, dry_run=True, price=[1, 2])
    assert "requests: 3 to make" in refused("stage bank a")
    assert not service.bodies and not Path("banks/a.json").exists()
