"""What each stage reads beyond params.yaml, as hashes that are equal in every clone."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from cupl_plugin.cache import file_keys, files_under, key_of
from cupl_plugin.datasets import DatasetSpec, open_dataset
from cupl_plugin.datasets.loader import root_of
from cupl_plugin.project.jobs import Job, Jobs, read_jobs
from cupl_plugin.recipes import load_recipe
from prompt_bank import files

FOLDER = Path(".inputs")
RECIPE_KEYS = {"samples", "temperature", "max_tokens", "subject", "group_size", "threshold"}
RECIPE_KEYS |= {"max_depth", "base_weight", "tolerance", "like", "description", "seed"}
# Not the server's address or the limits on asking it: teammates differ in those.
_BANK_KEYS = RECIPE_KEYS | {"dataset", "language", "recipe", "llm", "endpoint", "column"}
_BANK_KEYS |= {"format", "source", "licence"}
_SCORE_KEYS = {"dataset", "dataset_root", "split", "language", "model", "pretrained", "models"}
_SCORE_KEYS |= {"templates", "class_names", "limit", "seed", "skip_unreadable"}


def _text_state(path: str | None) -> str | None:
    """Whatever line ends git gave the file."""
    if not (path and os.path.isfile(path)):
        return None
    return key_of(files.read_text(path).splitlines()).hex()


def _data_state(path: str | None) -> str | None:
    if not (path and os.path.exists(path)):
        return None
    paths = files_under(path) if os.path.isdir(path) else [path]
    names = [Path(file).relative_to(path).as_posix() for file in paths]
    states = [
        _text_state(file) if file.endswith("classnames.txt") else key.hex()
        for file, key in zip(paths, file_keys(paths), strict=True)
    ]
    return key_of(names, states).hex()


def _folder_of(spec: DatasetSpec) -> str | None:
    folder = root_of(spec) or ("root" if spec.name.startswith("wds/") else spec.name)
    return folder if os.path.isdir(folder) else None


def _weights_state(job: Job, state: Any) -> list[str | None]:
    names = [job.model, job.pretrained, *(p for pair in job.models for p in pair.split(","))]
    return [state(name.removeprefix("local-dir:")) for name in names]


def bank_state(job: Job) -> str:
    """Everything that decides which bank a job makes, except its dataset's classes."""
    local = [_text_state(path) for path in (job.recipe, job.classes, job.file)]
    clusters = job.recipe and load_recipe(job.recipe).method == "hierarchy"
    clustering = job.given({"model", "pretrained"}) if clusters else None
    return key_of(job.given(_BANK_KEYS), local, clustering).hex()


def _notes(found: Jobs) -> dict[str, object]:
    state = cache(_data_state)

    def images_state(spec: DatasetSpec | None) -> str | None:
        return state(_folder_of(spec)) if spec else None

    notes: dict[str, object] = {}
    for name in found.names:
        job = found.scored_as(name)
        weights, templates = _weights_state(job, state), _text_state(job.templates)
        notes[f"{name}.score"] = [
            job.given(_SCORE_KEYS),
            images_state(job.spec),
            weights,
            templates,
        ]
        classes = open_dataset(job.spec).classes if _folder_of(job.spec) else None
        notes[f"{name}.bank"] = [bank_state(job), classes]
        if refinement := found.refine.get(name):
            model = job.given({"model", "pretrained", "templates"})
            notes[f"{name}.bank"] = [
                classes,
                images_state(refinement.spec),
                model,
                weights,
                templates,
            ]
    return notes


def record_inputs() -> None:
    notes = _notes(read_jobs())
    for name, value in notes.items():
        files.write(FOLDER / name, f"{key_of(value).hex()}\n")
    for path in FOLDER.iterdir():
        if path.name not in notes:
            path.unlink()
