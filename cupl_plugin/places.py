"""Paths as they may be stored: relative to the project, and never above it."""

import os
from contextlib import suppress
from pathlib import Path

from cupl_plugin.cache import key_of
from prompt_bank.privacy import public_url

LINKS = ".cupl"


def project_of(folder: str | Path = ".") -> Path:
    """The nearest DVC project at or above `folder`, or else the folder itself."""
    start = Path(os.path.abspath(folder))
    found = (
        p for p in (start, *start.parents) if (p / "dvc.yaml").exists() or (p / ".dvc").exists()
    )
    return next(found, start)


def within_project(path: str | Path) -> str | None:
    project = project_of()
    for whole in (Path(os.path.abspath(path)), Path(path).resolve()):
        if whole.is_relative_to(project):
            return whole.relative_to(project).as_posix()
    return None


def _linked(target: Path) -> str:
    """Through a link that git ignores, so that the place is known on this machine alone."""
    folder, name = (target, "") if target == Path.home() else (target.parent, target.name)
    link = project_of() / LINKS / key_of(str(folder)).hex()[:8]
    with suppress(OSError):  # It may be there already, or the project may be read-only.
        link.parent.mkdir(exist_ok=True)
        (link.parent / ".gitignore").write_text("*\n")
        link.symlink_to(folder, target_is_directory=True)
    return Path(LINKS, link.name, name).as_posix()


def shareable(path: str | Path) -> str:
    """A path that leads to the same place from the project's folder."""
    return within_project(path) or _linked(Path(os.path.abspath(path)))


def shareable_name(name: str) -> str:
    """The same for a setting, which may also be a name, a URL, `KIND:PATH` or a `{pattern}`."""
    kind, colon, rest = name.partition(":")
    if colon and kind == "local-dir":
        return f"{kind}:{shareable(rest)}"
    if "://" in name:
        return public_url(name)
    name = os.path.expanduser(name)
    if "{" in name and not os.path.exists(name):
        fixed = os.path.dirname(name.partition("{")[0])
        return f"{shareable(fixed)}{name[len(fixed) :]}" if fixed else name
    if not (os.path.exists(name) or os.path.isabs(name) or name.startswith("..")):
        return name
    shared = shareable(name)
    # A folder called `sample` is no dataset's name while it has its `./`.
    return shared if shared == name.rstrip("/") or "/" in shared or shared == "." else f"./{shared}"
