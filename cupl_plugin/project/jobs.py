"""The jobs of params.yaml."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from cupl_plugin import DEFAULT_MODEL, DEFAULT_PRETRAINED
from cupl_plugin.datasets import DatasetSpec
from prompt_bank import CuplError, files
from prompt_bank.bank import Record
from prompt_bank.errors import quoted
from prompt_bank.registry.release import checked_name

PARAMS = Path("params.yaml")


class Job(Record):
    dataset: str
    dataset_root: str | None = None
    split: str = "test"
    language: str = "en"
    seed: int = Field(default=0, ge=0, lt=2**32)
    model: str = DEFAULT_MODEL
    pretrained: str = DEFAULT_PRETRAINED

    recipe: str | None = None
    llm: str | None = None
    classes: str | None = None
    column: str | None = None
    samples: int | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    subject: str | None = None
    like: str | None = None
    description: str | None = None
    wordnet_dir: str | None = None
    group_size: int | None = None
    threshold: int | None = None
    max_depth: int | None = None
    base_weight: float | None = Field(default=None, alias="lambda")
    tolerance: float | None = Field(default=None, alias="tau")
    base_url: str | None = None
    endpoint: Literal["chat", "completions"] | None = None
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    timeout: float = Field(default=120, gt=0)
    max_requests: int | None = Field(default=None, ge=0)

    file: str | None = Field(default=None, alias="import")
    format: str = "cupl"
    source: str | None = None
    licence: str | None = None

    repo: str | None = None
    pull: str | None = None

    models: list[str] = []
    templates: str | None = None
    class_names: bool = False
    limit: int | None = Field(default=None, ge=1)
    skip_unreadable: bool = False

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(map(bool, (self.recipe, self.file, self.pull))) != 1:
            raise ValueError("needs exactly one of 'recipe', 'import' and 'pull'")
        if bool(self.pull) != bool(self.repo):
            raise ValueError("'pull' and 'repo' go together")
        return self

    @property
    def spec(self) -> DatasetSpec:
        return DatasetSpec(
            self.dataset, self.dataset_root, self.split, self.language, self.templates
        )

    def given(self, keys: set[str]) -> dict[str, Any]:
        return self.model_dump(include=keys, exclude_defaults=True)


class Refinement(Record):
    bank: str
    images: str | None = None
    dataset_root: str | None = None
    split: str = "train"
    balanced: bool = False

    @property
    def spec(self) -> DatasetSpec | None:
        return DatasetSpec(self.images, self.dataset_root, self.split) if self.images else None


class Jobs(Record):
    jobs: dict[str, Job] = Field(min_length=1)
    refine: dict[str, Refinement]

    @property
    def names(self) -> list[str]:
        return [*self.jobs, *self.refine]

    def scored_as(self, name: str) -> Job:
        """The job whose dataset and model score this bank."""
        if name not in self.names:
            raise CuplError(f"{PARAMS} has no job {name!r}, only {quoted(self.names)}")
        return self.jobs[self.refine[name].bank if name in self.refine else name]


def read_jobs() -> Jobs:
    content = files.parse_yaml(files.read_text(PARAMS), PARAMS)
    # Other top-level keys are the user's own, such as YAML anchors.
    ours = {k: content.get(k) or {} for k in Jobs.model_fields} if isinstance(content, dict) else {}
    found = files.validated(Jobs, ours, PARAMS)
    for name in found.names:
        checked_name(name)
    for name, refinement in found.refine.items():
        if name in found.jobs or refinement.bank not in found.jobs:
            raise CuplError(f"{PARAMS}: refine.{name} needs a name of its own and a job as 'bank'")
    return found
