"""The result record: clip_benchmark's keys, and what it takes to reproduce the number."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from cupl_plugin.cache import files_under, key_of
from prompt_bank import CuplError, files
from prompt_bank.bank import Record

DETAILS = "details"
METRIC_NAMES = {
    "acc1": "top-1",
    "acc5": "top-5",
    "mean_per_class_recall": "mean per class",
    "mean_acc1_acc5": "mean of top-1 and top-5",
    "mean_average_precision": "mAP",
}


def percent(share: float | None, sign: str = "") -> str:
    return "-" if share is None else f"{100 * share:{sign}.2f}"


class Difference(Record):
    """A paired difference from the standard templates, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def beyond_noise(self) -> bool:
        return self.low > 0 or self.high < 0

    def shown(self) -> tuple[str, str]:
        return percent(self.value, "+"), f"{percent(self.low, '+')} to {percent(self.high, '+')}"


class Result(Record):
    dataset: str
    model: str
    pretrained: str
    task: str
    metrics: dict[str, float | None]
    language: str
    format_version: Literal[1] = 1
    prompts: str
    split: str
    metric: str  # The one that the papers report for this dataset.
    score: float
    difference: Difference | None
    acc1_difference: Difference | None
    bank: str | None
    bank_digest: str | None
    provenance: dict[str, Any] | None
    unlabelled_images: int  # How many shaped the bank...
    scored_images_seen: int  # ...and how many of the scored images were among them.
    images: int
    images_digest: str
    skipped: list[str]
    sentences: int
    cut_sentences: int
    templates_digest: str
    activation: str
    weights: str
    precision: str
    versions: dict[str, str]
    command: str

    @property
    def comparison(self) -> tuple[str, ...]:
        """Equal for results that may be compared with each other."""
        data = (self.dataset, self.split, self.language, self.images_digest, self.templates_digest)
        return (self.model, self.pretrained, self.weights, self.precision, *data)

    @property
    def dataset_label(self) -> str:
        language = "" if self.language == "en" else f", {self.language}"
        return f"{self.dataset} ({self.split}{language}, {self.images:,} images)"

    @property
    def model_label(self) -> str:
        name = f"{self.model} {self.pretrained}".strip()
        return name if self.precision == "fp32" else f"{name} ({self.precision})"

    @property
    def images_note(self) -> str:
        if not self.unlabelled_images:
            return ""
        seen = (
            f", {self.scored_images_seen:,} of them scored here" if self.scored_images_seen else ""
        )
        return f"saw {self.unlabelled_images:,} unlabelled images{seen}"


def file_stem(parts: Iterable[str]) -> str:
    """A file name that differs whenever the parts do."""
    whole = "_".join(re.sub("[/:]", "_", part) for part in parts if part)
    safe = re.sub(r"[^\w.+-]", "_", whole, flags=re.ASCII).lstrip(".")[:160]
    return safe if safe == whole else f"{safe}_{key_of(whole).hex()[:8]}"


def details_path(result_path: Path) -> Path:
    return result_path.parent / DETAILS / f"{result_path.stem}.npz"


def read_results(folders: Iterable[files.AnyPath]) -> list[tuple[Path, Result]]:
    """The results under the folders; a row that several runs share comes once."""
    found: dict[object, tuple[Path, Result]] = {}
    for folder in folders:
        for path in map(Path, files_under(Path(folder))):
            if path.suffix != ".json" or path.parent.name == DETAILS:
                continue
            content = files.read_json(path)
            if isinstance(content, dict) and "prompts" in content and "metrics" in content:
                result = files.validated(Result, content, path)
                row = (result.comparison, result.prompts, result.bank_digest)
                found.setdefault(row, (path, result))
    if not found:
        raise CuplError("found no results of `cupl eval` there")
    return list(found.values())


def comparisons(results: Iterable[Result]) -> list[list[Result]]:
    """Results that may be compared, with the standard templates first."""
    groups: dict[object, list[Result]] = {}
    for result in results:
        groups.setdefault(result.comparison, []).append(result)
    return [
        sorted(group, key=lambda r: (r.prompts != "standard", r.bank or "", len(r.prompts)))
        for group in groups.values()
    ]


def write_metrics(results: Iterable[Result], path: files.AnyPath) -> None:
    """A small file for `dvc metrics`."""
    groups = comparisons(results)
    summary: dict[str, Any] = {}
    for group in groups:
        rows = {}
        for result in group:
            name = result.prompts.replace(result.bank, "bank", 1) if result.bank else result.prompts
            rows[name + ("_saw_images" if result.unlabelled_images else "")] = round(
                result.score, 5
            )
        label = f"{group[0].model}/{group[0].pretrained}"
        summary |= {label: rows} if len(groups) > 1 else rows
    files.write_json(path, summary)
