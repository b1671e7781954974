"""The keys of params.yaml: those of the settings, and the few that only a pipeline has."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasChoices, ConfigDict, Field, create_model

from cupl_plugin import settings
from cupl_plugin.settings import Setting, settings_of
from prompt_bank import files
from prompt_bank.bank import Record

Group = TypeVar("Group")
MAX_SEEDS = 100
SCORING = (settings.ClipSpec, settings.EvalOptions)
_CLASSES = (settings.DatasetSpec, settings.ClassList)
_SOURCES = (settings.RecipeSpec, settings.LlmSpec, settings.ImportSpec, settings.PullSpec)
_SEVERAL = list[str] | str | None


class _Entry(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # YAML reads `column: 2` as a number.


def _field(setting: Setting, taken: set[str]) -> tuple[Any, Any]:
    kind: Any = Literal[setting.choices] if setting.choices else setting.kind
    kind = Annotated[kind, Field(ge=setting.low, le=setting.high)]
    # `--seed` and `--bf16` mean one thing to `eval` and another to `generate`.
    spellings = AliasChoices(setting.key, *(other for other in setting.also if other not in taken))
    return kind | None, Field(None, validation_alias=spellings)


def _model(name: str, groups: tuple[Any, ...], **own: tuple[Any, Any] | None) -> type[Record]:
    declared = {setting.key: setting for group in groups for setting in settings_of(group)}
    fields: dict[str, Any] = {key: _field(s, set(declared)) for key, s in declared.items()}
    spellings = AliasChoices("models", "pretrained_model")
    fields |= own | {"models": (_SEVERAL, Field(None, validation_alias=spellings))}
    return create_model(name, __base__=_Entry, **{k: v for k, v in fields.items() if v})


@cache
def job_keys() -> type[Record]:
    seed = _field(next(s for s in settings_of(settings.RecipeSpec) if s.key == "seed"), set())[0]
    seeds = Annotated[list[seed], Field(min_length=1, max_length=MAX_SEEDS)]  # type: ignore[valid-type]
    return _model(
        "Job",
        (*_CLASSES, *_SOURCES, *SCORING),
        dataset=(str, Field(min_length=1)),
        seeds=(seeds | None, None),
        optional=(bool | None, None),
    )


@cache
def refine_keys() -> type[Record]:
    groups = (settings.RefineSpec, *_CLASSES, *SCORING)
    return _model("Refine", groups, dataset=None, bank=(str, ...), labels=(_SEVERAL, None))


def checked(content: Mapping[str, Any], source: object) -> dict[str, dict[str, dict[str, Any]]]:
    """The entries under `jobs` and `refine`, each with the keys that it sets."""
    job, refinement = job_keys(), refine_keys()
    sections = create_model(
        "Params",
        __base__=_Entry,
        jobs=(dict[str, job], Field(min_length=1)),  # type: ignore[valid-type]
        refine=(dict[str, refinement], ...),  # type: ignore[valid-type]
    )
    return files.validated(sections, content, source).model_dump(exclude_none=True)


def built(group: type[Group], values: Mapping[str, Any]) -> Group:
    """A class of `settings`, from the keys that belong to it."""
    given = ((s, values[s.key]) for s in settings_of(group) if s.key in values)
    return group(**{s.name: not value if s.inverted else value for s, value in given})
