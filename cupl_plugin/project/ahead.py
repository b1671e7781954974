"""Work that one stage does for later ones, while it has a model loaded.

DVC starts a process for each stage. For a small job, importing torch and loading a model take as
long as the work, so the first stage that needs a model does its small siblings' share too. All
that it leaves is in the cache, and a mistake in another job is left for that job's stage to report.
"""

from contextlib import suppress

from cupl_plugin.datasets import Classes
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.project import banks, currency, shelf
from cupl_plugin.project.jobs import Job
from cupl_plugin.project.state import States
from cupl_plugin.recipes import load_recipe
from cupl_plugin.settings import LlmSpec
from prompt_bank import CuplError

SMALL_ANSWERS = 200  # To each question: classes times samples times seeds.
SMALL_BANK_BYTES = 250_000


def _to_write(job: Job, classes: Classes, states: States) -> list[int]:
    """The seeds whose banks need the LLM."""
    if states.method(job) == "wordnet":
        return []
    return [
        seed
        for seed, path in job.banks.items()
        if not ((old := currency.held(path)) and currency.is_users_work(old, path))
        if not banks.ready(job, seed, classes, states)
    ]


def _is_small(job: Job, classes: Classes) -> bool:
    samples = job.recipe.samples or load_recipe(job.recipe.recipe or "").samples
    return len(classes.names) * samples * len(job.seeds) <= SMALL_ANSWERS


def write_small_banks(own: Job, jobs: dict[str, Job], states: States) -> None:
    """Only with a local LLM, which costs no money, and only with no limits set on asking it."""
    if own.kind != "generate" or own.llm != LlmSpec(own.llm.name) or own.llm.name[:3] != "hf:":
        return
    classes = banks.classes_for(own)
    if not _to_write(own, classes, states):
        return
    from cupl_plugin.generate.backends import backend_for

    backend = backend_for(own.llm, "chat", own.clip.device)

    def write(job: Job) -> None:
        for seed in _to_write(job, classes, states):
            bank = banks.ask(job, seed, classes, backend)
            bank.provenance.job = states.bank(job, seed)
            shelf.put(bank)

    write(own)
    alike = ("generate", own.llm, own.data, own.listed, own.clip.device)
    for job in jobs.values():
        with suppress(CuplError):
            same = (job.kind, job.llm, job.data, job.listed, job.clip.device) == alike
            if same and _is_small(job, classes):
                write(job)


def encode_small_banks(own: Job, jobs: dict[str, Job]) -> None:
    siblings = [job for job in jobs.values() if (job.data, job.models) == (own.data, own.models)]
    paths = [path for job in siblings for path in job.banks.values() if path.is_file()]
    texts: set[str] = set()
    for path in paths if len(siblings) > 1 else ():
        with suppress(CuplError):
            bank = currency.held(path) if path.stat().st_size <= SMALL_BANK_BYTES else None
            if bank and not bank.fitted_to:
                texts.update(s.text for entry in bank.classes for s in entry.counted())
    for model in own.models if texts else ():
        Encoder(model, own.data.language).sentences(texts)
