"""A published version: its name, its tag and what the tag says."""

import re

from pydantic import BaseModel

from prompt_bank.errors import CuplError

NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_-]*[A-Za-z0-9])?"
VERSION = r"(?:0|[1-9][0-9]{0,8})(?:\.(?:0|[1-9][0-9]{0,8})){2}"
# DVC writes the folder of a nested dvc.yaml before the name.
TAG = re.compile(rf"(?:(?P<folder>\w[\w./-]*)=)?(?P<name>{NAME})@v(?P<version>{VERSION})", re.A)


class Label(BaseModel):
    """The tag's message, which lets a list be made without fetching any bank."""

    digest: str | None = None
    dataset: str | None = None
    recipe: str | None = None
    llm: str | None = None
    classes: int | None = None
    sentences: int | None = None
    size: int | None = None


class Release(Label):
    name: str
    version: str
    commit: str
    folder: str | None = None

    @property
    def full_name(self) -> str:
        return f"{self.folder}:{self.name}" if self.folder else self.name

    @property
    def tag(self) -> str:
        return f"{self.full_name.replace(':', '=')}@v{self.version}"


def checked_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise CuplError(
            f"{name!r} cannot name a bank: use letters and digits, with '-' or '_' between them"
        )
    return name


def checked_version(version: str) -> str:
    if not re.fullmatch(f"v?{VERSION}", version):
        raise CuplError(f"{version!r} is not a version of the form X.Y.Z")
    return version.removeprefix("v")
