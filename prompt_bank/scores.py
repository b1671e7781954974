"""A bank's scores, as a pipeline commits them and as a published version carries them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, RootModel

from prompt_bank import files


class Score(BaseModel):
    """Shares from 0 to 1. Keys that a later release adds are ignored."""

    prompts: str
    bank_digest: str
    dataset: str
    split: str
    images: int
    model: str
    pretrained: str
    metric: str
    score: float
    gain: float | None = None  # Over the standard templates, with its 95% interval.
    low: float | None = None
    high: float | None = None
    unlabelled_images: int = 0
    labelled_images: int = 0


Scores = RootModel[dict[str, list[Score]]]  # By the bank's name.


def score_of(result: dict[str, Any], source: object) -> Score:
    gain = result.get("difference") or {}
    return files.validated(Score, result | gain | {"gain": gain.get("value")}, source)


def in_results(paths: Iterable[Path], bank: str | None = None) -> list[Score]:
    """The scores of banks among these result files; of one bank only, if it is named."""
    found = []
    for path in sorted(paths):
        content = files.read_json(path) if path.is_file() else None
        is_result = isinstance(content, dict) and {"prompts", "metrics"} <= content.keys()
        if is_result and content.get("bank_digest") and bank in (None, content.get("bank")):
            found.append(score_of(content, path))
    return found


def committed_path(project: Path, job: str) -> Path:
    return project / "metrics" / f"{job}.scores"


def of_pipeline(project: Path, bank: str) -> list[Score]:
    """What a project's pipeline last recorded for `banks/BANK.json`, whichever version that was."""
    found = in_results((project / "results" / bank).glob("*.json"), bank)
    for path in sorted((project / "metrics").glob("*.scores")):
        found += files.validated(Scores, files.read_json(path), path).root.get(bank, [])
    return found
