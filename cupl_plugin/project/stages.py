"""What each stage of dvc.yaml does for a job."""

from pathlib import Path

from cupl_plugin.datasets import open_dataset
from cupl_plugin.encode.identity import ClipSpec, expand_models
from cupl_plugin.evaluate import EvalOptions, evaluate
from cupl_plugin.evaluate.results import Result, write_metrics
from cupl_plugin.generate import LlmSpec, classes_of, generate
from cupl_plugin.project.inputs import RECIPE_KEYS, bank_state
from cupl_plugin.project.jobs import Job, Refinement, read_jobs
from cupl_plugin.project.scaffold import TEMPLATES
from prompt_bank import Bank, CuplError, files, load, save
from prompt_bank.importers import import_bank
from prompt_bank.registry import pull

_ASKING_KEYS = {"base_url", "endpoint", "concurrency", "timeout", "max_requests"}


def _bank_path(name: str) -> Path:
    return Path("banks", f"{name}.json")


def _generated(job: Job, path: Path) -> Bank:
    classes, state = classes_of(job.classes or job.spec, job.column), bank_state(job)
    # An edit that only concerns scoring reruns this stage too. A teammate who lacks the reply
    # cache must not pay for that.
    old = load(path) if path.exists() else None
    if old and old.provenance.job == state and old.class_names == [c.name for c in classes.names]:
        return old
    llm = LlmSpec(job.llm or "", **job.given(_ASKING_KEYS))
    settings = job.given(RECIPE_KEYS | {"wordnet_dir"})
    clip = ClipSpec(job.model, job.pretrained)
    bank = generate(classes, job.recipe or "", llm, path, clip=clip, **settings)
    bank.provenance.job = state
    save(bank, path)
    return bank


def _refined(refinement: Refinement, job: Job, path: Path) -> Bank:
    from cupl_plugin.refine import refine

    dataset = open_dataset(job.spec)
    return refine(
        load(_bank_path(refinement.bank)),
        path,
        images=refinement.spec,
        class_names=dataset.classes,
        templates=dataset.templates,
        balanced=refinement.balanced,
        clip=ClipSpec(job.model, job.pretrained),
        skip_unreadable=job.skip_unreadable,
    )


def make_bank(name: str) -> tuple[Bank, Path]:
    found, path = read_jobs(), _bank_path(name)
    job = found.scored_as(name)
    try:
        if name in found.refine:
            return _refined(found.refine[name], job, path), path
        if job.repo and job.pull:
            pull(job.repo, job.pull, path)
        elif job.file:
            save(
                import_bank(job.file, job.format, job.dataset, name, job.source, job.licence), path
            )
        else:
            return _generated(job, path), path
    except CuplError as error:  # A stage takes no flags.
        raise CuplError(str(error).replace(", or pass --force to replace it", "")) from None
    return load(path), path


def score_bank(name: str) -> list[Result]:
    job = read_jobs().scored_as(name)
    models = [ClipSpec(*pair) for pair in expand_models([job.model], [job.pretrained], job.models)]
    options = EvalOptions(job.limit, job.seed, job.skip_unreadable, job.class_names)
    results = evaluate([job.spec], [_bank_path(name)], Path("results", name), models, options)
    write_metrics(results, Path("metrics", f"{name}.json"))
    return results


def report_on_jobs() -> list[Result]:
    from cupl_plugin.report import write_report, write_sweeps

    results = write_report([Path("results", name) for name in read_jobs().names], "report.html")
    write_sweeps(results, Path("plots"))
    files.write("plots/sweep.json", (TEMPLATES / "sweep.json").read_bytes())
    return results
