"""A bank's scores, as a pipeline commits them and as a published version carries them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, RootModel

from prompt_bank import files, privacy


class Score(BaseModel):
    """Shares from 0 to 1. Keys that a later release adds are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    prompts: str
    bank_digest: str
    variant: str = ""  # Of a row that is not the bank as it is: `+standard` or `-flat`.
    dataset: str
    split: str
    language: str = "en"
    images: int
    model: str
    pretrained: str
    precision: str = "fp32"
    metric: str
    score: float
    gain: float | None = None  # Over the standard templates, with its 95% interval.
    low: float | None = None
    high: float | None = None
    unlabelled_images: int = 0
    labelled_images: int = 0
    scored_images_seen: int = 0
    dropped_classes: int = 0


Scores = RootModel[dict[str, list[Score]]]  # By the bank's name.


def score_of(result: dict[str, Any], source: object) -> Score:
    """`difference` may be from another bank, but the first release wrote nothing else."""
    from_standard = result.get("baseline") in (None, "standard") and result.get("difference")
    gain = result.get("over_standard") or from_standard
    gain = gain if isinstance(gain, dict) else {}
    found = {"gain": gain.get("value"), "low": gain.get("low"), "high": gain.get("high")}
    score = files.validated(Score, result | found, source)
    score.variant = score.prompts.removeprefix(str(result.get("bank")))
    for key in ("dataset", "model", "pretrained"):
        setattr(score, key, privacy.public_model(getattr(score, key)))
    return score


def in_results(paths: Iterable[Path], bank: str | None = None) -> list[Score]:
    """The scores of banks among these result files; of one bank only, if it is named."""
    found = []
    for path in sorted(paths):
        content = files.read_json(path) if path.is_file() else None
        if not isinstance(content, dict) or not {"prompts", "metrics"} <= content.keys():
            continue
        if content.get("bank_digest") and bank in (None, content.get("bank")):
            found.append(score_of(content, path))
    return found


def committed_path(project: Path, job: str) -> Path:
    return project / "metrics" / f"{job}.scores"


def of_pipeline(project: Path, bank: str) -> list[Score]:
    """What a project's pipeline last recorded for `banks/BANK.json`, whichever version that was."""
    found = []
    for path in sorted((project / "metrics").glob("*.scores")):
        found += files.validated(Scores, files.read_json(path), path).root.get(bank, [])
    return found or in_results((project / "results" / bank).glob("*.json"), bank)
