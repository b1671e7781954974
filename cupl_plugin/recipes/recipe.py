"""A recipe's fields, and how one is found and fitted to a dataset."""

import re
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from cupl_plugin.datasets import catalogue
from cupl_plugin.settings import RecipeSpec
from prompt_bank import CuplError, files
from prompt_bank.bank import MAX_LEVEL, LevelRule, Record
from prompt_bank.errors import quoted

_FOLDER = Path(__file__).parent
DEFAULT_SUBJECT = "a(n) {}"
_BY_DATASET = {"questions": "dataset_questions", "subject": "dataset_subjects"}


class Hierarchy(LevelRule):
    describe: str
    compare: str
    summarise: str
    describe_within: str
    group_size: int = Field(ge=2)
    threshold: int = Field(ge=2)
    max_depth: int = Field(ge=0, le=MAX_LEVEL)
    features: int = Field(ge=1)


class Meta(Record):
    prompt: str
    questions: int = Field(ge=1, le=100)
    max_tokens: int = Field(ge=1)


class Recipe(Record):
    name: str
    method: Literal["questions", "meta", "hierarchy", "wordnet"] = "questions"
    instruction: str | None = None  # The system message, for chat models.
    questions: list[str] = []
    dataset_questions: dict[str, list[str]] = {}
    subject: str = DEFAULT_SUBJECT
    dataset_subjects: dict[str, str] = {}
    samples: int = Field(default=10, ge=1, le=1000)
    temperature: float = Field(default=0.99, ge=0, le=2)
    max_tokens: int = Field(default=50, ge=1, le=4096)
    endpoint: Literal["chat", "completions"] = "chat"  # Which one to try first.
    punctuate_questions: bool = False
    require_class_name: bool = False
    plain_characters: bool = False
    forbid_other_names: bool = False
    meta: Meta | None = None
    hierarchy: Hierarchy | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        needs = {"questions": self.questions, "meta": self.meta, "hierarchy": self.hierarchy}
        if not needs.get(self.method, True):
            raise ValueError(f"the key {self.method!r} is missing")
        questions = chain(self.questions, *self.dataset_questions.values())
        for text in [self.subject, *self.dataset_subjects.values(), *questions]:
            if odd := re.search(r"\{(?!subject\}|others\})\w+\}", text):
                raise ValueError(f"nothing fills {odd[0]} in {text!r}: the class name is {{}}")
            if "{}" not in text and "{subject}" not in text:
                raise ValueError(f"{text!r} has no {{}} for the class name")
        return self

    def changed(self, **overrides: Any) -> "Recipe":
        """The recipe with those of the overrides that are set."""
        fields = self.model_dump()
        for key, value in overrides.items():
            if value is None:
                continue
            if key in Hierarchy.model_fields and not self.hierarchy:
                raise CuplError(f"{key} is a setting of hierarchical recipes, not of {self.name}")
            (fields["hierarchy"] if key in Hierarchy.model_fields else fields)[key] = value
            if key in _BY_DATASET:
                fields[_BY_DATASET[key]] = {}
        return files.validated(Recipe, fields, f"recipe {self.name}")

    def fitted(self, dataset: str, **overrides: Any) -> "Recipe":
        """The recipe with this dataset's questions and subject, and the overrides that are set."""
        family = catalogue.family(dataset) or dataset
        return self.changed(
            questions=self.dataset_questions.get(family, self.questions),
            subject=self.dataset_subjects.get(family, self.subject),
        ).changed(**overrides)

    def for_run(self, dataset: str, spec: RecipeSpec) -> "Recipe":
        if (
            (like := spec.like)
            and not catalogue.family(like)
            and like not in self.dataset_questions
        ):
            raise CuplError(f"--like {like!r} is not a dataset with questions of its own")
        known = Recipe.model_fields.keys() | Hierarchy.model_fields.keys()
        return self.fitted(like or dataset, **{k: v for k, v in vars(spec).items() if k in known})

    def question_templates(self) -> list[str]:
        questions = [question.replace("{subject}", self.subject) for question in self.questions]
        if self.punctuate_questions:
            questions = [q if q.endswith((".", "?", "!", ":")) else f"{q}." for q in questions]
        return list(dict.fromkeys(questions))


def builtin_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def _fields(path: Path) -> dict[str, Any]:
    fields = files.parse_yaml(files.read_text(path), path)
    if not isinstance(fields, dict):
        raise CuplError(f"{path} must be a YAML mapping, with at least the key 'questions'")
    parent = fields.pop("extends", None)
    if parent is None:
        return fields
    if parent not in builtin_names():
        raise CuplError(
            f"{path} extends {parent!r:.60}, which is none of {quoted(builtin_names())}"
        )
    inherited = _fields(_FOLDER / f"{parent}.yaml")
    for own, by_dataset in _BY_DATASET.items():
        if own in fields:
            inherited.pop(by_dataset, None)
    for key in ("hierarchy", "meta"):
        if isinstance(fields.get(key), dict):
            fields[key] = inherited.get(key, {}) | fields[key]
    return inherited | fields


def load_recipe(name_or_file: str) -> Recipe:
    builtin = name_or_file in builtin_names()
    path = _FOLDER / f"{name_or_file}.yaml" if builtin else Path(name_or_file)
    if not path.is_file():
        raise CuplError(f"recipe {name_or_file!r} is no file and none of {quoted(builtin_names())}")
    # Unless it says otherwise, a chat model is told what `base` tells it.
    defaults = {"name": path.stem, "instruction": _fields(_FOLDER / "base.yaml")["instruction"]}
    return files.validated(Recipe, defaults | _fields(path), path)
