"""What a bank holds."""

import base64
import hashlib
import json
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, model_validator

FORMAT_VERSION = 2
MAX_SENTENCES = 1_200_000  # To make: ImageNet-21k at 50 a class fits. The reader takes more.
MAX_LEVEL = 63
FINGERPRINT_BYTES = 6
Name = Annotated[str, Field(min_length=1, max_length=1000)]
_NOT_FINITE = bytes([*range(0x7C, 0x80), *range(0xFC, 0x100)])  # High bytes of inf and NaN.


def _finite(packed: str) -> str:
    high = base64.b64decode(packed)[1::2]
    if high.translate(None, _NOT_FINITE) != high:
        raise ValueError("a vector holds a value that is not a finite number")
    return packed


Item = TypeVar("Item")
Many = Annotated[list[Item], Field(fail_fast=True)]  # A million faults must not fill the memory.
Packed = Annotated[
    str,
    Field(
        pattern="^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$",
        description="Base64 of little-endian float16 values.",
    ),
    AfterValidator(_finite),
]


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
    sentences: Many[Sentence]
    vectors: Many[Packed] = Field(default=[], description="One for each of the bank's fits.")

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
    classes: Many[str]
    summary: str | None = None


class Usage(Record):
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class SeenImages(Record):
    count: int
    digest: str
    balanced: bool = Field(description="Whether the classes were stated to be equally common.")
    fingerprints: str = Field(
        pattern="^([A-Za-z0-9+/]{8})*$", description="Base64 of each image's hash, cut to 6 bytes."
    )

    def marks(self) -> set[bytes]:
        packed, size = base64.b64decode(self.fingerprints), FINGERPRINT_BYTES
        return {packed[at : at + size] for at in range(0, len(packed), size)}


class Familiar(Record):
    """Where the images that a fit saw lie. An image far from every centre is unknown."""

    centres: Many[Packed] = Field(min_length=1)
    threshold: float = Field(ge=-1, le=1, description="The least cosine to the nearest centre.")


class Fit(Record):
    """Class vectors fitted to one model. They score in place of the sentences."""

    model: str
    pretrained: str
    weights: str = Field(description="A hash of the model's checkpoint.")
    activation: str
    width: int = Field(ge=1)
    probe: Packed = Field(description="The start of the model's vector for a set sentence.")
    scale: float = Field(gt=0, description="Cosines times this are logits: 1 / temperature.")
    sentences: str = Field(description="The digest of the sentences that it started from.")
    familiar: Familiar | None = None


class Provenance(Record):
    recipe: str | None = None
    llm: str | None = None
    llm_revision: str | None = None
    questions: Many[str] = []
    settings: dict[str, JsonValue] = {}
    seed: int | None = None
    usage: Usage | None = None
    clip: dict[str, str] | None = Field(default=None, description="The model that shaped it.")
    images: SeenImages | None = Field(default=None, description="Seen without their labels.")
    labelled: SeenImages | None = Field(default=None, description="Seen with their labels.")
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
    tree: Many[Group] = []
    fits: Many[Fit] = []
    classes: Many[BankClass] = Field(min_length=1)

    @model_validator(mode="after")
    def _levels_need_a_rule(self) -> Self:
        if not self.hierarchy and any(s.level for c in self.classes for s in c.sentences):
            raise ValueError("sentences have levels, but the bank has no 'hierarchy' rule")
        return self

    @model_validator(mode="after")
    def _vectors_match_the_fits(self) -> Self:
        if self.fits and self.hierarchy:
            raise ValueError("a bank has 'fits' or a 'hierarchy' rule, not both")
        sizes = [2 * fit.width for fit in self.fits]
        for entry in self.classes:
            if [len(base64.b64decode(vector)) for vector in entry.vectors] != sizes:
                raise ValueError(
                    f"class {entry.name!r} needs a vector for each fit: to add a class to a "
                    "fitted bank, add it to the parent and refine again"
                )
        for fit, size in zip(self.fits, sizes, strict=True):
            if fit.familiar and {len(base64.b64decode(c)) for c in fit.familiar.centres} != {size}:
                raise ValueError(f"the centres of the fit to {fit.model} have another width")
        return self

    @property
    def sentences_digest(self) -> str:
        rule = self.hierarchy and [self.hierarchy.base_weight, self.hierarchy.tolerance + 0.0]
        sha = hashlib.sha256(json.dumps(rule).encode())
        for entry in self.classes:
            rows = [(s.text, s.level, s.weight + 0.0) for s in entry.sentences]
            sha.update(json.dumps([entry.name, rows], separators=(",", ":")).encode())
        return f"sha256:{sha.hexdigest()}"

    @property
    def digest(self) -> str:
        """A hash of what affects scores: the rule, names, texts, levels, weights and fits."""
        if not self.fits:
            return self.sentences_digest
        fits = [fit.model_dump(include={"weights", "scale", "familiar"}) for fit in self.fits]
        parts = [self.sentences_digest, fits, [entry.vectors for entry in self.classes]]
        return f"sha256:{hashlib.sha256(json.dumps(parts).encode()).hexdigest()}"

    @property
    def format_version(self) -> int:
        """The oldest format that holds it, so that as many releases as possible can read it."""
        return 2 if self.fits or self.provenance.labelled else 1

    @property
    def fitted_to(self) -> list[dict[str, str]]:
        """The models that it may be used with; none means any."""
        origin = self.provenance
        if origin.recipe == "refine" and origin.clip and not self.fits:  # Fitted sentence weights.
            return [origin.clip]
        keys = {"model", "pretrained", "weights", "activation"}
        return [fit.model_dump(include=keys) for fit in self.fits]

    def flattened(self) -> Self:
        """The bank scored by each class's mean sentence, without its hierarchy's rule."""
        classes = [
            entry.model_copy(
                update={"sentences": [s.model_copy(update={"level": 0}) for s in entry.sentences]}
            )
            for entry in self.classes
        ]
        return self.model_copy(update={"hierarchy": None, "tree": [], "classes": classes})

    @property
    def class_names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    @property
    def sentence_count(self) -> int:
        return sum(len(entry.sentences) for entry in self.classes)


class BankFile(Bank):
    """A prompt bank: sentences that describe each class of an image dataset."""

    stored_version: Literal[1, 2] = Field(alias="format_version")
    sealed_digest: str = Field(alias="digest")


def class_of(name: str, texts: list[str]) -> BankClass:
    return BankClass(name=name, sentences=[Sentence(text=text) for text in texts])
