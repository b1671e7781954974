"""Making a job's banks, and keeping those that need no making."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cupl_plugin import progress
from cupl_plugin.datasets import Classes, classes_of
from cupl_plugin.project import currency, shelf
from cupl_plugin.project.jobs import Job, Refinement
from cupl_plugin.project.outs import bank_objection
from cupl_plugin.project.state import States
from cupl_plugin.recipes import load_recipe
from prompt_bank import Bank, CuplError, load, outputs, privacy, registry, save
from prompt_bank.importers import import_bank

if TYPE_CHECKING:
    from cupl_plugin.generate import Backend


def classes_for(job: Job) -> Classes:
    return classes_of(job.listed.classes or job.data, job.listed.column, job.data)


def ready(job: Job, seed: int, classes: Classes, states: States) -> Bank | None:
    """The generated bank, if it is on disk or on the shelf."""

    def serves(bank: Bank) -> bool:
        current = currency.is_current(job, seed, bank, states)
        return current and currency.has_classes(bank, classes.names)

    if (bank := currency.held(job.banks[seed])) and serves(bank):
        return bank
    bank = shelf.find(states.bank(job, seed))
    return bank if bank and serves(bank) else None


def ask(job: Job, seed: int, classes: Classes, backend: "Backend | None" = None) -> Bank:
    """Only for what the bank on disk and the reply cache both lack."""
    from cupl_plugin.generate import DryRun
    from cupl_plugin.generate.run import make_bank

    path, recipe = job.banks[seed], load_recipe(job.recipe.recipe or "")
    spec = replace(job.recipe, seed=seed)
    progress.note(f"{path.stem}: describing {classes.summary()}")
    if job.llm.api_key_env and job.llm.base_url and not (job.llm.offline or job.llm.dry_run):
        server = privacy.public_url(job.llm.base_url)
        progress.note(f"The key in {job.llm.api_key_env} goes to {server}")
    try:
        return make_bank(path.stem, classes, recipe, spec, backend or job.llm, job.clip, path)
    except DryRun as plan:
        cause = f"{path.stem} was not made, because its job has dry_run"
        raise CuplError("\n".join([cause, *plan.lines(job.llm.price)])) from None


def _generated(job: Job, seed: int, states: States) -> Bank:
    classes = classes_for(job)
    # Definitions cost nothing, and a bank does not record which database gave them.
    kept = states.method(job) != "wordnet" and ready(job, seed, classes, states)
    bank = (kept or ask(job, seed, classes)).model_copy(deep=True)
    bank.name = job.banks[seed].stem
    if "templates" in bank.provenance.settings:
        bank.provenance.settings |= classes.record()
    return bank


def _fitted(job: Job, refinement: Refinement, seed: int, states: States) -> Bank:
    from cupl_plugin.refine import fit_bank

    dataset = states.dataset(job.data)
    return fit_bank(
        job.banks[seed].stem,
        load(refinement.parent.banks[seed]),
        images=refinement.images,
        labels=refinement.labels,
        class_names=classes_for(job).names if job.listed.classes else dataset.names,
        templates=refinement.data.templates or dataset.templates,
        language=refinement.data.language,
        balanced=refinement.asked.balanced,
        models=job.models,
        skip_unreadable=job.scoring.skip_unreadable,
    )


def _imported(job: Job, kept: Bank | None, states: States) -> Bank:
    spec, data = job.imported, job.data
    if kept and spec.sha256:
        bank = kept.model_copy(deep=True)
    else:
        details = (spec.source, spec.licence, spec.sha256)
        bank = import_bank(spec.file or "", spec.format, data.name, job.name, *details)
    # A remote dataset's own templates go with its name, which the bank has.
    if states.paths(data) or data.templates or data.language != "en":
        record = classes_of(data).record()
        bank.provenance.settings |= {key: record[key] for key in ("templates", "language")}
    return bank


def _keep_users_work(job: Job, seed: int, bank: Bank, states: States) -> None:
    path = job.banks[seed]
    if not currency.is_current(job, seed, bank, states):
        raise CuplError(
            f"{path} was edited by hand, and its job has changed since: "
            "undo the job's change, or move the bank away to have it made again"
        )
    progress.note(f"Keeping your changes to {path}")
    if not bank.provenance.job and job.kind != "pull":  # So that a change to the job will show.
        bank.provenance.job = states.bank(job, seed)
        save(bank, path, force=True)


def update(job: Job, seed: int, states: States) -> tuple[Bank, Path, bool]:
    """The job's bank for this seed, its path, and whether it had to be written."""
    path = job.banks[seed]
    outputs.claim({path: bank_objection})
    old = currency.held(path)
    if old and currency.is_users_work(old, path):
        _keep_users_work(job, seed, old, states)
        return old, path, False
    kept = old if old and currency.is_current(job, seed, old, states) else None
    if kept and (job.refinement or currency.pinned_version(job)):
        return kept, path, False
    if job.kind == "pull":
        release = registry.pull(job.pulled.repo or "", job.pulled.pull or "", path, force=True)
        progress.note(f"Pulled {release.tag}")
        bank = load(path)
    else:
        state = states.bank(job, seed)
        if job.refinement:
            bank = _fitted(job, job.refinement, seed, states)
        elif job.kind == "import":
            bank = _imported(job, kept, states)
        else:
            bank = _generated(job, seed, states)
        if kept and not kept.provenance.job and kept.digest == bank.digest:
            return kept, path, False  # As cupl 0.1 imported it, and perhaps published it.
        bank.provenance.job = state
        if bank != old:
            save(bank, path, force=True)
            shelf.forget(state)
    if old and old.provenance.job != bank.provenance.job:
        shelf.put(old)
    return bank, path, bank != old
