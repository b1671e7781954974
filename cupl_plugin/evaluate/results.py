"""The result record: clip_benchmark's keys, and what it takes to reproduce the number."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from cupl_plugin.cache import key_of
from prompt_bank.bank import Record

FORMAT_VERSION = 2
Kind = Literal["standard", "classname", "bank", "flat", "pooled"]
KINDS: tuple[Kind, ...] = ("standard", "classname", "bank", "flat", "pooled")
METRIC_NAMES = {
    "acc1": "top-1",
    "acc5": "top-5",
    "mean_per_class_recall": "mean per class",
    "mean_acc1_acc5": "mean of top-1 and top-5",
    "mean_average_precision": "mAP",
}


def percent(share: float | None, sign: str = "") -> str:
    return "-" if share is None else f"{100 * share:{sign}.2f}"


class Interval(Record):
    """A 95% interval."""

    low: float
    high: float


class Difference(Record):
    """A paired difference from another row, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def beyond_noise(self) -> bool:
        return self.low > 0 or self.high < 0

    def shown(self) -> tuple[str, str]:
        return percent(self.value, "+"), f"{percent(self.low, '+')} to {percent(self.high, '+')}"


class Run(NamedTuple):
    """All that decides a number but the prompts. Rows of one run may be compared."""

    dataset: str
    split: str
    language: str
    images_digest: str  # The images, their labels and the class names.
    templates_digest: str
    model: str
    pretrained: str
    activation: str
    weights: str
    precision: str
    preprocessing: str  # A hash of the decoder, the transform and the architecture.

    @property
    def id(self) -> str:
        return key_of(*self).hex()[:8]


class Result(Record):
    dataset: str
    model: str
    pretrained: str
    task: str
    metrics: dict[str, float | None]
    language: str
    format_version: Literal[1, 2] = 2
    prompts: str
    split: str
    metric: str  # The one that the papers report for this dataset.
    score: float
    interval: Interval | None = None
    calibration_error: float | None = None
    baseline: str = "standard"  # The row that the next two are differences from.
    difference: Difference | None
    acc1_difference: Difference | None
    over_standard: Difference | None = None
    confusions: list[tuple[str, str, int]] = []  # The class, what it was taken for, how often.
    bank: str | None
    bank_path: str | None = None  # Like `folder`, from the project's folder.
    bank_digest: str | None
    provenance: dict[str, Any] | None
    dropped_classes: int = 0  # The bank's, which the dataset lacks.
    unlabelled_images: int  # How many shaped the bank...
    scored_images_seen: int  # ...and how many of the scored images were among them.
    labelled_images: int = 0
    left_out: int = 0  # Images whose labels a bank of this run saw.
    images: int
    images_digest: str
    skipped: list[str]
    sentences: int
    cut_sentences: int
    templates_digest: str
    activation: str
    weights: str
    precision: str
    preprocessing: str = ""
    versions: dict[str, str]
    folder: str | None = None
    command: str

    @property
    def comparison(self) -> Run:
        return Run(*(getattr(self, field) for field in Run._fields))

    @property
    def kind(self) -> Kind:
        if self.bank is None:
            return "standard" if self.prompts == "standard" else "classname"
        if self.prompts == self.bank:
            return "bank"
        return "flat" if self.prompts.endswith("-flat") else "pooled"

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
        seen = [f"{self.labelled_images:,} labelled images"] * bool(self.labelled_images)
        if self.unlabelled_images:
            here = f", {self.scored_images_seen:,} of them scored here"
            seen.append(f"{self.unlabelled_images:,} unlabelled images")
            seen[-1] += here if self.scored_images_seen else ""
        return f"saw {' and '.join(seen)}" if seen else ""


def file_stem(parts: Iterable[str]) -> str:
    """A file name that differs whenever the parts do."""
    whole = "_".join(re.sub("[/:]", "_", part) for part in parts if part)
    safe = re.sub(r"[^\w.+-]", "_", whole, flags=re.ASCII).lstrip(".")[:160]
    return safe if safe == whole else f"{safe}_{key_of(whole).hex()[:8]}"


def comparisons(results: Iterable[Result]) -> list[list[Result]]:
    """The rows of each run, with the standard templates first."""
    groups: dict[Run, list[Result]] = {}
    for result in results:
        groups.setdefault(result.comparison, []).append(result)
    return [
        sorted(group, key=lambda row: (row.bank or "", KINDS.index(row.kind)))
        for group in groups.values()
    ]
