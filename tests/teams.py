"""Git repositories for the registry's tests."""

import json
from pathlib import Path

import pytest
from helpers import ANIMALS, cupl, save_bank, shell

V2 = ANIMALS | {"dog": ["A dog barks."]}
PUBLISH = "publish a/banks/pets.json --version 1.0.0"


def commit(folder="a"):
    shell("git add --all", folder)
    shell("git commit -m work", folder)


def state(folder="a"):
    return [shell(f"git {what}", folder) for what in ("show-ref", "status --porcelain")]


def release(classes, version, *more, name="pets"):
    save_bank(classes, f"a/banks/{name}.json")
    shell("git add --all", "a")
    shell("git commit --allow-empty -m work", "a")
    return cupl(f"publish a/banks/{name}.json --version {version}", *more)


def listed(repo="hub.git"):
    return {entry["version"]: entry for entry in json.loads(cupl(f"list {repo} --json"))}


def hook(path, script):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{script}\n")
    Path(path).chmod(0o755)
    return Path(path)


@pytest.fixture
def hub():
    """Team A has a committed bank and a remote, but no pipeline."""
    shell("git init --bare -b main hub.git")
    shell("git clone hub.git a")
    shell("git switch -C main", "a")
    save_bank(ANIMALS, "a/banks/pets.json")
    commit()
    shell("git push -u origin main", "a")
    return str(Path("hub.git").resolve())
