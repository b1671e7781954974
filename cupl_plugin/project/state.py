"""Hashes of what decides a job's banks and scores. They are equal in every clone."""

import os
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from cupl_plugin import DEFAULT_MODEL, DEFAULT_PRETRAINED
from cupl_plugin.cache import content_key, file_keys, files_under, key_of
from cupl_plugin.datasets import Dataset, open_dataset
from cupl_plugin.project.jobs import Job, Refinement, places_of
from cupl_plugin.recipes import load_recipe
from cupl_plugin.settings import ClipSpec, DatasetSpec, deciding
from prompt_bank import files

_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".yaml", ".yml")
# These reach a bank through its classes or a file's content, so moving the data buys nothing.
_ONLY_PLACES = {"dataset_root", "split", "templates", "classes", "import", "wordnet_dir"}


def local(name: str | None) -> str | None:
    """The file or folder here that a setting names, as in `hf:FOLDER`."""
    path = os.path.expanduser((name or "").removeprefix("local-dir:").removeprefix("hf:"))
    return path if os.path.exists(path) else None


def text_state(path: str | None) -> str | None:
    """Whatever line ends git gave the file."""
    if not (path and os.path.isfile(path)):
        return None
    return key_of(files.read_text(path).splitlines()).hex()


def method_of(job: Job) -> str | None:
    return load_recipe(job.recipe.recipe).method if job.recipe.recipe else None


def _chosen_model(clip: ClipSpec) -> dict[str, Any]:
    usual = {"model": DEFAULT_MODEL, "pretrained": DEFAULT_PRETRAINED}
    return {s.key: value for s, value in deciding(clip).items() if value != usual.get(s.key)}


def _file_state(path: str, key: bytes) -> bytes:
    """git may have given a class list or a manifest other line ends."""
    if key and path.lower().endswith(_TEXT_SUFFIXES) and os.path.getsize(path) <= files.MAX_BYTES:
        return content_key(Path(path).read_bytes().replace(b"\r\n", b"\n"))
    return key


def _content(*places: str) -> str:
    """A hash of these files, and of the names and files below these folders."""
    listed = [
        (path, path.removeprefix(place).replace(os.sep, "/").lstrip("/"))
        for place in places
        for path in (files_under(place) if os.path.isdir(place) else [place])
    ]
    keys = file_keys([path for path, _ in listed])
    states = (
        key if "/" in name else _file_state(path, key)
        for (path, name), key in zip(listed, keys, strict=True)
    )
    return key_of([name for _, name in listed], content_key(b"".join(states)).hex()).hex()


class States:
    """Reads each dataset and model once, however many jobs name it."""

    def __init__(self) -> None:
        self.content, self.dataset = cache(_content), cache(open_dataset)
        self.paths, self.method = cache(places_of), cache(method_of)

    def images(self, spec: DatasetSpec) -> str:
        return self.content(*self.paths(spec))

    def local_dataset(self, spec: DatasetSpec) -> Dataset | None:
        """A remote dataset is not watched: that would take the network on every run."""
        return self.dataset(spec) if self.paths(spec) else None

    def settings(self, group: object, without: Collection[str] = ()) -> dict[str, Any]:
        """The settings that decide anything, each with the content of what it names here."""
        found = {}
        for setting, value in deciding(group).items():
            if setting.key not in without:
                path = local(value) if setting.reads else None
                # A dataset's own files come from `images`, which knows which of them are read.
                watched = path and not (isinstance(group, DatasetSpec) and setting.reads == "data")
                found[setting.key] = [value, self.content(path) if watched else None]
        return found

    def _source(self, job: Job, seed: int) -> str:
        """Stored in banks: for the settings of cupl 0.1 it must stay what that release made."""
        groups = (job.data, job.listed, replace(job.recipe, seed=seed), job.llm, job.imported)
        chosen = [pair for group in groups for pair in deciding(group).items()]
        chosen = [(s, value) for s, value in chosen if s.key not in _ONLY_PLACES]
        given = {s.key if s.name == "name" else s.name: value for s, value in chosen}
        if job.imported.file and not os.path.isfile(job.imported.file):
            given["import"] = job.imported.file
        texts = [job.recipe.recipe, job.listed.classes, job.imported.file]
        texts += [value for s, value in chosen if s.reads == "text" and s.key != "recipe"]
        clustering = _chosen_model(job.clip) if self.method(job) == "hierarchy" else None
        return key_of(given, list(map(text_state, texts)), clustering).hex()

    def _fitting(self, job: Job, refinement: Refinement) -> str:
        dataset = self.local_dataset(job.data)
        wording = [self.settings(job.data), dataset and [dataset.classes, dataset.templates]]
        examples = [[self.settings(spec), self.images(spec)] for spec in job.datasets[1:]]
        own = [self.settings(refinement.asked, ["images"]), self.settings(refinement.data)]
        own += [self.settings(job.listed), *map(self.settings, job.models)]
        has_images = bool(refinement.images)
        return key_of(wording, examples, has_images, own, job.scoring.skip_unreadable).hex()

    def bank(self, job: Job, seed: int) -> str:
        """A bank's `provenance.job`. Its classes, parent and local LLM are checked apart."""
        return self._fitting(job, job.refinement) if job.refinement else self._source(job, seed)

    def score(self, job: Job, without: Collection[str] = ()) -> str:
        """Everything that decides a job's numbers, but for its banks."""
        parts = [self.settings(job.data), self.settings(job.scoring, without)]
        return key_of(parts, self.images(job.data), list(map(self.settings, job.models))).hex()
