"""A published version: its name, its tag and what the tag says."""

import re

from pydantic import BaseModel

from prompt_bank.errors import CuplError
from prompt_bank.scores import Score

NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_-]*[A-Za-z0-9])?"
VERSION = r"(?:0|[1-9][0-9]{0,8})(?:\.(?:0|[1-9][0-9]{0,8})){2}"
ANY_VERSION = rf"{VERSION}(?:-[0-9A-Za-z.-]{{1,60}})?(?:\+[0-9A-Za-z.-]{{1,60}})?"
# The forms of GTO, DVC's registry tool. It writes the folder of a nested dvc.yaml before the name.
TAG = re.compile(
    rf"(?:(?P<folder>\w[\w./-]*)=)?(?P<name>{NAME})"
    rf"(?:(?:@v(?P<version>{ANY_VERSION})|#(?P<stage>{NAME}))(?P<cancel>!)?|@deprecated)"
    r"(?:#(?P<counter>\d{1,9}))?",
    re.A,
)


class Label(BaseModel):
    """The tag's message, which lets a list be made without fetching any bank."""

    digest: str | None = None
    dataset: str | None = None
    recipe: str | None = None
    llm: str | None = None
    classes: int | None = None
    sentences: int | None = None
    size: int | None = None
    fitted_to: list[str] = []
    note: str | None = None
    scores: list[Score] = []


class Release(Label):
    name: str
    version: str
    commit: str
    folder: str | None = None
    date: str | None = None
    withdrawn: bool = False
    stages: list[str] = []

    @property
    def full_name(self) -> str:
        return f"{self.folder}:{self.name}" if self.folder else self.name

    @property
    def tag(self) -> str:
        return f"{self.full_name.replace(':', '=')}@v{self.version}"


def version_order(version: str) -> tuple[object, ...]:
    """Semantic versioning's: 1.10.0 follows 1.9.0, and 2.0.0 follows 2.0.0-rc.1."""
    numbers, _, preview = version.partition("+")[0].partition("-")
    parts = [(0, int(p), "") if p.isdecimal() else (1, 0, p) for p in preview.split(".")]
    return [int(n) for n in numbers.split(".")], not preview, parts


def checked_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise CuplError(
            f"{name!r} cannot name a bank: use letters and digits, with '-' or '_' between them"
        )
    return name


def checked_version(version: str, form: str = VERSION) -> str:
    if not re.fullmatch(f"v?{form}", version):
        raise CuplError(f"{version!r} is not a version of the form X.Y.Z")
    return version.removeprefix("v")
