"""What a bank holds."""

import base64
import hashlib
import json
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

FORMAT_VERSION = 1
MAX_LEVEL = 63
FINGERPRINT_BYTES = 6
Name = Annotated[str, Field(min_length=1, max_length=1000)]


class Record(BaseModel):
    """A stored record: an unknown key is a mistake, not something to ignore."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Sentence(Record):
    text: str = Field(max_length=10_000)
    question: str | None = None
    level: int = Field(default=0, ge=0, le=MAX_LEVEL)
    weight: float = Field(default=1.0, ge=0, le=10_000, description="Counts as this many copies.")


class BankClass(Record):
    name: Name
    sentences: list[Sentence]

    def counted(self) -> list[Sentence]:
        """The sentences that have a say in the score."""
        return [sentence for sentence in self.sentences if sentence.weight > 0]

    def levels(self) -> list[list[Sentence]]:
        counted = self.counted()
        numbers = sorted({sentence.level for sentence in counted})
        return [[sentence for sentence in counted if sentence.level == n] for n in numbers]


class LevelRule(Record):
    """The settings of Hierarchical Comparisons' running-average score."""

    base_weight: float = Field(default=0.5, ge=0, le=1, description="λ, the share of level 0.")
    tolerance: float = Field(default=0.0, description="τ, the rise that a level needs to count.")


class Group(Record):
    """Classes that were described against each other at one depth of a hierarchy."""

    depth: int = Field(ge=1, le=MAX_LEVEL)
    classes: list[str]
    summary: str | None = None


class Usage(Record):
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class UnlabelledImages(Record):
    count: int
    digest: str
    balanced: bool
    fingerprints: str = Field(
        pattern="^([A-Za-z0-9+/]{8})*$", description="Base64 of each image's hash, cut to 6 bytes."
    )

    def marks(self) -> set[bytes]:
        packed, size = base64.b64decode(self.fingerprints), FINGERPRINT_BYTES
        return {packed[at : at + size] for at in range(0, len(packed), size)}


class Provenance(Record):
    recipe: str | None = None
    llm: str | None = None
    llm_revision: str | None = None
    questions: list[str] = []
    settings: dict[str, JsonValue] = {}
    seed: int | None = None
    usage: Usage | None = None
    clip: dict[str, str] | None = Field(default=None, description="The model that shaped it.")
    images: UnlabelledImages | None = None
    parent: str | None = Field(default=None, description="The parent bank's digest.")
    source: str | None = None
    licence: str | None = None
    job: str | None = Field(default=None, description="A hash of the job that made it.")
    edited: bool = Field(default=False, description="Changed by hand, then sealed.")


class Bank(Record):
    name: Name
    dataset: Name
    hierarchy: LevelRule | None = None
    provenance: Provenance = Field(default_factory=Provenance)
    tree: list[Group] = []
    classes: list[BankClass] = Field(min_length=1)

    @model_validator(mode="after")
    def _levels_need_a_rule(self) -> Self:
        if not self.hierarchy and any(s.level for c in self.classes for s in c.sentences):
            raise ValueError("sentences have levels, but the bank has no 'hierarchy' rule")
        return self

    @property
    def digest(self) -> str:
        """A hash of what affects scores: the rule, class names, texts, levels and weights."""
        rule = self.hierarchy and [self.hierarchy.base_weight, self.hierarchy.tolerance + 0.0]
        sha = hashlib.sha256(json.dumps(rule).encode())
        for entry in self.classes:
            rows = [(s.text, s.level, s.weight + 0.0) for s in entry.sentences]
            sha.update(json.dumps([entry.name, rows], separators=(",", ":")).encode())
        return f"sha256:{sha.hexdigest()}"

    @property
    def class_names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    @property
    def sentence_count(self) -> int:
        return sum(len(entry.sentences) for entry in self.classes)


class BankFile(Bank):
    """A prompt bank: sentences that describe each class of an image dataset."""

    format_version: Literal[1]
    sealed_digest: str = Field(alias="digest")


def class_of(name: str, texts: list[str]) -> BankClass:
    return BankClass(name=name, sentences=[Sentence(text=text) for text in texts])
