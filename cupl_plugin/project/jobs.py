"""The jobs of params.yaml."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from cupl_plugin.datasets import local_paths, naming
from cupl_plugin.encode.identity import expand_models
from cupl_plugin.project import keys, layout
from cupl_plugin.project.keys import built
from cupl_plugin.project.layout import PARAMS
from cupl_plugin.refine import specs_of
from cupl_plugin.settings import (
    ClassList,
    ClipSpec,
    DatasetSpec,
    EvalOptions,
    ImportSpec,
    LlmSpec,
    PullSpec,
    RecipeSpec,
    RefineSpec,
    settings_of,
)
from prompt_bank import CuplError, dvc_repo
from prompt_bank.errors import quoted
from prompt_bank.registry.release import checked_name

_MODEL_KEYS = {"model", "pretrained", "models"}
_OPENAI_SECRETS = ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID")
Values = dict[str, Any]


def places_of(spec: DatasetSpec) -> list[str]:
    """Where on this machine a dataset's images and labels are; nowhere, for a remote one."""
    beside = naming.side_files(spec)
    return [path for path in local_paths(spec) if path not in beside]


@dataclass(frozen=True)
class Refinement:
    parent: "Job"
    asked: RefineSpec
    data: DatasetSpec  # How to read its images and labels.
    images: DatasetSpec | None
    labels: tuple[DatasetSpec, ...]


@dataclass(frozen=True)
class Job:
    """An entry under `jobs` or `refine`: how its banks are made, and how they are scored."""

    name: str
    data: DatasetSpec
    listed: ClassList
    recipe: RecipeSpec
    llm: LlmSpec
    imported: ImportSpec
    pulled: PullSpec
    clip: ClipSpec
    scoring: EvalOptions
    model_names: tuple[str, ...]
    seeds: tuple[int, ...]
    optional: bool
    refinement: Refinement | None = None

    @property
    def kind(self) -> Literal["generate", "import", "pull", "refine"]:
        if self.refinement:
            return "refine"
        return "generate" if self.recipe.recipe else "import" if self.imported.file else "pull"

    @property
    def banks(self) -> dict[int, Path]:
        """By seed."""
        names = [self.name, *(f"{self.name}-seed{seed}" for seed in self.seeds[1:])]
        return dict(zip(self.seeds, map(layout.bank, names), strict=True))

    @property
    def models(self) -> list[ClipSpec]:
        pairs = expand_models([], [], self.model_names)
        return [replace(self.clip, model=m, pretrained=tag) for m, tag in pairs] or [self.clip]

    @property
    def datasets(self) -> list[DatasetSpec]:
        """Everything that it reads images from."""
        own = self.refinement
        return [self.data, *filter(None, [own.images, *own.labels] if own else ())]

    @cached_property
    def skipped(self) -> bool:
        return self.optional and not places_of(self.data)


def _several(values: Values, key: str) -> tuple[str, ...]:
    given = values.get(key) or ()
    return (given,) if isinstance(given, str) else tuple(given)


def _job(name: str, values: Values) -> Job:
    groups: Any = (DatasetSpec, ClassList, RecipeSpec, LlmSpec, ImportSpec, PullSpec, *keys.SCORING)
    parts: Any = [built(group, values) for group in groups]
    parts.append(_several(values, "models"))
    parts.append(tuple(values.get("seeds") or [values.get("seed", RecipeSpec.seed)]))
    parts.append(values.get("optional", False))
    return Job(name, *parts)


def _refined(name: str, own: Values, parent: Job, theirs: Values) -> Job:
    scoring = {s.key for group in keys.SCORING for s in settings_of(group)} | {"models"}
    inherited = scoring - _MODEL_KEYS if own.keys() & _MODEL_KEYS else scoring
    job = _job(name, {key: theirs[key] for key in inherited & theirs.keys()} | own)
    usual = {"split": "train", "language": parent.data.language, "names": parent.data.names}
    asked, data = built(RefineSpec, own | {"labels": None}), built(DatasetSpec, usual | own)
    labels = (specs_of(replace(asked, labels=path), data)[1] for path in _several(own, "labels"))
    images = specs_of(asked, data)[0]
    refinement = Refinement(parent, asked, data, images, tuple(filter(None, labels)))
    return replace(
        job, data=parent.data, seeds=parent.seeds, optional=parent.optional, refinement=refinement
    )


def _misdirects_key(values: Values) -> bool:
    """params.yaml may come from anyone, so it cannot send the OpenAI key elsewhere."""
    if values.get("api_key_env", "").upper() not in _OPENAI_SECRETS:
        return False
    from cupl_plugin.generate.backends.access import Access

    # Left to itself, `Access` picks a variable only for a server that its owner meant it for.
    return Access(LlmSpec(base_url=values.get("base_url"))).variable is None


def _mistake(values: Values) -> str | None:
    if sum(bool(values.get(key)) for key in ("recipe", "import", "pull")) != 1:
        return "needs exactly one of 'recipe', 'import' and 'pull'"
    if bool(values.get("pull")) != bool(values.get("repo")):
        return "'pull' and 'repo' go together"
    if seeds := values.get("seeds"):
        if "seed" in values or None in seeds or len(set(seeds)) < len(seeds):
            return "'seeds' takes the place of 'seed', and holds each seed once"
        if not (values.get("recipe") and values.get("llm")):
            return "'seeds' are for an LLM's sampling, so they need 'recipe' and 'llm'"
    if _misdirects_key(values):
        return (
            f"{values['api_key_env']} goes only to OpenAI or to OPENAI_BASE_URL. Put the key for "
            "this base_url in another variable, and name that one in api_key_env"
        )
    return None


def _entries() -> dict[str, dict[str, Values]]:
    content = layout.read_mapping(PARAMS)
    # Other top-level keys are the user's own, such as YAML anchors.
    ours = {section: content.get(section) or {} for section in ("jobs", "refine")}
    if "${" in repr(ours):
        ours = dvc_repo.interpolated(ours, layout.pipeline().get("vars") or [])
    return keys.checked(ours, PARAMS)


def read_jobs() -> dict[str, Job]:
    """Every entry by its name; a job comes before those that refine it."""
    entries, first_release = _entries(), layout.is_first_release()
    written, names = entries["jobs"], [*entries["jobs"], *entries["refine"]]
    for values in (*written.values(), *entries["refine"].values()):
        if values.get("baseline") in names:
            values["baseline"] = layout.bank(values["baseline"]).as_posix()
    jobs = {}
    for name, values in written.items():
        if mistake := _mistake(values):
            raise CuplError(f"{PARAMS}: jobs.{name}: {mistake}")
        if first_release and "seed" in values:  # There, one seed also drew the images.
            values.setdefault("limit_seed", values["seed"])
        jobs[name] = _job(checked_name(name), values)
    for name, values in entries["refine"].items():
        if name in written or (parent := values["bank"]) not in written:
            raise CuplError(f"{PARAMS}: refine.{name} needs a name of its own and a job as 'bank'")
        jobs[name] = _refined(checked_name(name), values, jobs[parent], written[parent])
    # Not every file system tells upper case from lower.
    stems = Counter(path.stem.lower() for job in jobs.values() for path in job.banks.values())
    if clashes := [stem for stem, count in stems.items() if count > 1]:
        raise CuplError(f"{PARAMS}: two jobs would write the bank {quoted(clashes)}: rename one")
    return jobs
