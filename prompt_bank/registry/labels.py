"""What a tag says about its bank, with the scores that belong to it as it is."""

from collections.abc import Sequence
from pathlib import Path

from prompt_bank import files, privacy, scores
from prompt_bank.bank import Bank
from prompt_bank.errors import CuplError
from prompt_bank.git import Git
from prompt_bank.registry.release import Label
from prompt_bank.scores import Score
from prompt_bank.summary import models_of, provenance_of

MAX_NOTE = 2000


def _in_files(paths: list[Path], digest: str) -> list[Score]:
    """Other JSON files may lie among them, of any size and shape."""
    small = [path for path in paths if path.is_file() and path.stat().st_size < 2**24]
    naming = [path for path in small if digest.encode() in path.read_bytes()]
    return [score for score in scores.in_results(naming) if score.bank_digest == digest]


def current_scores(
    digest: str, git: Git, root: Path, job: str | None, results: Sequence[files.AnyPath]
) -> list[Score]:
    """From the pipeline's `job` and from `results`, or else from wherever `eval` left any."""
    found = scores.of_pipeline(root, job) if job else []
    if any(score.bank_digest != digest for score in found):
        raise CuplError(f"{job} is out of date with its scores: run `dvc repro`, and commit")
    for folder in results:
        if not (there := _in_files(list(Path(folder).rglob("*.json")), digest)):
            raise CuplError(f"{folder} has no score of the bank as it is now: run `cupl eval`")
        found += there
    if not found:
        listing = git.run("ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.json")
        paths = [git.folder / name for name in listing.split("\0")]
        found = _in_files([*paths, *(root / "results").rglob("*.json")], digest)
    unique = {score.model_dump_json(exclude={"prompts"}): score for score in found}
    return sorted(unique.values(), key=lambda s: (s.variant, s.dataset, s.split, s.model))


def label_of(bank: Bank, size: int, note: str | None, found: list[Score]) -> Label:
    if note and len(note) > MAX_NOTE:
        raise CuplError(f"the note is longer than the limit of {MAX_NOTE:,} characters")
    origin = provenance_of(bank)
    return Label(
        digest=bank.digest,
        dataset=privacy.public_model(bank.dataset),
        recipe=origin.get("recipe"),
        llm=origin.get("llm"),
        classes=len(bank.classes),
        sentences=bank.sentence_count,
        size=size,
        fitted_to=models_of(bank),
        note=note and note.encode(errors="replace").decode(),
        scores=found,
    )
