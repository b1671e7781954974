"""What each stage of dvc.yaml does."""

from contextlib import suppress
from pathlib import Path

from cupl_plugin import progress
from cupl_plugin.evaluate.results import Result
from cupl_plugin.project import ahead, banks, currency, layout, metrics, notes, outs
from cupl_plugin.project.ignoring import ignore_images
from cupl_plugin.project.jobs import Job, read_jobs
from cupl_plugin.project.state import States
from prompt_bank import Bank, CuplError, files, outputs, registry
from prompt_bank.errors import quoted


def _find(name: str) -> tuple[Job, dict[str, Job]]:
    jobs = read_jobs()
    if name not in jobs:
        raise CuplError(f"{layout.PARAMS} has no job {name!r}, only {quoted(jobs)}")
    return jobs[name], jobs


def _note_skipped(*jobs: Job) -> None:
    for job in jobs:
        if job.skipped:
            place = job.data.root or job.data.name
            progress.note(f"Skipped {job.name}: you must supply its dataset, in {place}")


def _note_newer_version(job: Job, states: States) -> None:
    path, spec = layout.bank(job.name), job.pulled
    bank = currency.held(path) if spec.pull and not currency.pinned_version(job) else None
    if bank and currency.is_current(job, job.seeds[0], bank, states):
        with suppress(CuplError):  # A project that has its banks also runs offline.
            if newer := registry.newer_version(spec.repo or "", spec.pull or "", path):
                progress.note(
                    f"{job.name}: a newer version exists, {newer.tag}. Name it in 'pull', "
                    f"or run `dvc repro --force bank@{job.name}`"
                )


def check_inputs() -> None:
    jobs, states = read_jobs(), States()
    everything = list(jobs.values())
    ignore_images(everything, everything, states)
    outs.guard(jobs)
    outs.remove_leftovers(jobs)
    notes.write_notes(jobs, states)
    for job in everything:
        _note_newer_version(job, states)


def make_banks(name: str) -> list[tuple[Bank, Path, bool]]:
    """Each bank, its path, and whether it had to be written."""
    (job, jobs), states = _find(name), States()
    if job.skipped:
        _note_skipped(job)
        layout.BANKS.mkdir(exist_ok=True)
        layout.bank(name).touch()  # DVC insists on a stage's outputs.
        return []
    outputs.claim(dict.fromkeys(job.banks.values(), outs.bank_objection))
    ahead.write_small_banks(job, jobs, states)
    return [banks.update(job, seed, states) for seed in job.seeds]


def score_banks(name: str) -> list[Result]:
    from cupl_plugin.evaluate import evaluate

    job, jobs = _find(name)
    records, folder = metrics.targets(name), layout.results(name)
    outputs.claim(records)
    if job.skipped:
        _note_skipped(job)
        folder.mkdir(parents=True, exist_ok=True)
        for path in records:
            if not path.exists():  # Else they are those of a teammate who has the images.
                files.write_json(path, {})
        return []
    outs.clear_results(name)
    ahead.encode_small_banks(job, jobs)
    results = evaluate([job.data], list(job.banks.values()), folder, job.models, job.scoring)
    metrics.write_metrics(job, results)
    ignore_images([job], list(jobs.values()), States())  # It may have just downloaded them.
    return [] if job.scoring.quiet else results


def report_on_jobs() -> list[Result]:
    from cupl_plugin.report import write_report, write_sweeps

    jobs = read_jobs().values()
    _note_skipped(*jobs)
    outputs.claim(outs.plot_targets())
    folders = [layout.results(job.name) for job in jobs if not job.skipped]
    results = write_report(folders, layout.REPORT)
    write_sweeps(results, layout.PLOTS)
    files.write(layout.PLOT_TEMPLATE, (layout.TEMPLATES / layout.PLOT_TEMPLATE.name).read_bytes())
    return results
