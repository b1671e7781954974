"""Work that one stage does for later ones, while it has a model loaded.

DVC starts a process for each stage. For a small job, importing torch and loading a model take as
long as the work, so the first stage that needs a model does its small siblings' share too. All
that it leaves is in the cache, and a mistake in another job is left for that job's stage to report.
"""

from contextlib import suppress

from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.project import banks, currency, shelf
from cupl_plugin.project.jobs import Job
from cupl_plugin.project.state import States
from cupl_plugin.settings import LlmSpec
from prompt_bank import CuplError

SMALL_CLASSES, SMALL_SAMPLES = 20, 10
SMALL_BANK_BYTES = 250_000


def _is_small(job: Job) -> bool:
    """Only a local LLM, which costs no money, and only one with no limits set on asking it."""
    plain = job.llm.name.startswith("hf:") and job.llm == LlmSpec(job.llm.name)
    return plain and (job.recipe.samples or 0) <= SMALL_SAMPLES and not job.skipped


def write_small_banks(own: Job, jobs: dict[str, Job], states: States) -> None:
    if own.kind != "generate" or not _is_small(own):
        return
    from cupl_plugin.generate.backends import backend_for

    alike = (own.llm, own.data, own.listed, own.clip.device)
    siblings = [
        job
        for job in jobs.values()
        if job is not own and _is_small(job)
        if (job.llm, job.data, job.listed, job.clip.device) == alike
    ]
    classes, backend = banks.classes_for(own), None
    for job in [own, *siblings] if len(classes.names) <= SMALL_CLASSES else ():
        for seed, path in job.banks.items():
            with suppress(*([] if job is own else [CuplError])):
                old = currency.held(path)
                if states.method(job) == "wordnet" or (old and currency.is_users_work(old, path)):
                    continue
                if not banks.ready(job, seed, classes, states):
                    backend = backend or backend_for(own.llm, "chat", own.clip.device)
                    bank = banks.ask(job, seed, classes, backend)
                    bank.provenance.job = states.bank(job, seed)
                    shelf.put(bank)
        if not backend:
            return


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
