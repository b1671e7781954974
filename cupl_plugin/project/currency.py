"""Whether a bank on disk is still the one that its job would make."""

import os
import re
from pathlib import Path

from cupl_plugin.datasets import unlabelled_images
from cupl_plugin.datasets.dataset import filled
from cupl_plugin.encode.identity import identify
from cupl_plugin.project.jobs import Job, Refinement
from cupl_plugin.project.state import States, local
from prompt_bank import Bank, load, matching, store
from prompt_bank.bank import FINGERPRINT_BYTES
from prompt_bank.names import ClassName
from prompt_bank.registry.pins import pins_beside
from prompt_bank.registry.release import TAG

_FIRST_RELEASE_IMAGES = 50_000  # It refined on no more.


def held(path: Path) -> Bank | None:
    """An empty file is a skipped job's."""
    return load(path) if path.is_file() and path.stat().st_size else None


def is_users_work(bank: Bank, path: Path) -> bool:
    """Edited, merged or linted here, so that no job can make it again."""
    changed = bank.provenance.edited or store.maker(bank) in ("merge", "lint")
    return changed and all(pin.digest != bank.digest for _, pin in pins_beside(path))


def has_classes(bank: Bank, names: list[ClassName]) -> bool:
    found = matching.positions(names, matching.classes_of(bank))
    return len(names) == len(bank.classes) and all(found)


def pinned_version(job: Job) -> str | None:
    found = re.fullmatch(r".+@v?(\d.*)", job.pulled.pull or "")
    return found[1] if found else None


def _was_pulled_for(job: Job, bank: Bank, path: Path) -> bool:
    name = re.split("[@#]", job.pulled.pull or "")[0].rpartition(":")[2]
    digests = [
        pin.digest
        for tag, pin in pins_beside(path, job.pulled.repo)
        if (parts := TAG.fullmatch(tag)) and parts["name"] == name
        if pinned_version(job) in (None, parts["version"])
    ]
    return bank.digest in digests or (bool(digests) and is_users_work(bank, path))


def _has_same_models(job: Job, bank: Bank) -> bool:
    """A model that this clone lacks is taken to be the one that the bank records."""
    origin = bank.provenance
    folder = local(job.llm.name) if job.llm.name.startswith("hf:") else None
    if folder and origin.llm_revision and os.path.isdir(folder):
        from cupl_plugin.generate.backends.local import folder_revision

        if folder_revision(folder) != origin.llm_revision:
            return False
    if origin.clip and (local(job.clip.model) or local(job.clip.pretrained)):
        return identify(job.clip).weights == origin.clip.get("weights")
    return True


def _was_weighted_for(job: Job, refinement: Refinement, bank: Bank, states: States) -> bool:
    """A child from cupl 0.1 has no hash of its job, but it records all that shaped it."""
    origin, images = bank.provenance, refinement.images
    mode = "balanced" if refinement.asked.balanced else "images" if images else "text"
    if bank.fits or refinement.labels or job.listed.classes or refinement.data.templates:
        return False
    weights = [(origin.clip or {}).get("weights")]
    if origin.settings.get("mode") != mode or [identify(m).weights for m in job.models] != weights:
        return False
    dataset, first = states.dataset(job.data), bank.classes[0]
    standard = [s.text for s in first.sentences if s.question == "standard template"]
    templates = filled(dataset.templates, first.name)
    if not origin.edited and (standard != templates or not has_classes(bank, dataset.names)):
        return False
    keys = unlabelled_images(images).keys[:_FIRST_RELEASE_IMAGES] if images else []
    seen = origin.images.marks() if origin.images and images else set()
    return {key[:FINGERPRINT_BYTES] for key in keys} == seen


def _may_be_from(job: Job, bank: Bank) -> bool:
    """For a bank with no hash of its job: cupl 0.1 imported it, or the user put it together."""
    origin, maker = bank.provenance, store.maker(bank)
    if maker in ("merge", "lint") or (origin.edited and maker == job.kind == "generate"):
        return True
    source = job.imported.source or Path(job.imported.file or "").name
    return (origin.recipe, origin.source) == (f"import:{job.imported.format}", source)


def is_current(job: Job, seed: int, bank: Bank, states: States, quick: bool = False) -> bool:
    """Leaves aside whether it has the dataset's classes. If `quick`, it needs no network."""
    origin = bank.provenance
    if job.kind == "pull":
        return _was_pulled_for(job, bank, job.banks[seed])
    if refinement := job.refinement:
        parent = held(refinement.parent.banks[seed])
        if not parent or origin.parent != parent.digest:
            return False
        if not origin.job:
            return quick or _was_weighted_for(job, refinement, bank, states)
    if not origin.job:
        return _may_be_from(job, bank)
    if origin.job != states.bank(job, seed):
        return False
    return job.kind != "generate" or _has_same_models(job, bank)
