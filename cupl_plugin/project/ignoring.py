"""Keeps a project's images out of git, so that sharing it shares banks and scores."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cupl_plugin import progress
from cupl_plugin.cache import files_under
from cupl_plugin.datasets import local_paths
from cupl_plugin.datasets.pictures import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from cupl_plugin.project import layout
from cupl_plugin.project.jobs import Job
from cupl_plugin.settings import settings_of
from prompt_bank import files
from prompt_bank.git import Git, literal

_MEDIA = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".tar", ".tar.gz", ".tgz", ".parquet")
_STOCK_ROOT = "root"  # Where clip_benchmark downloads to.


def add_lines(path: Path, lines: Iterable[str]) -> int:
    """Appends those that the file lacks, and says how many."""
    old = path.read_bytes() if path.exists() else b""
    present = set(old.splitlines())
    missing = [line for line in dict.fromkeys(map(os.fsencode, lines)) if line not in present]
    if missing:
        gap = b"\n" if old and not old.endswith(b"\n") else b""
        files.write(path, old + gap + b"\n".join(missing) + b"\n")
    return len(missing)


def _undecided(git: Git, paths: Sequence[Path]) -> list[Path]:
    """Those on which no line of git's has a say, be it a pattern or a `!` exception."""
    given = b"".join(os.fsencode(path) + b"\0" for path in paths)
    answer = git.ask("check-ignore", "--no-index", "-v", "-z", "--stdin", given=given) or ""
    decided = set(answer.split("\0")[3::4])
    return [path for path in paths if os.fsencode(path).decode(errors="replace") not in decided]


def _pattern(path: Path, base: Path) -> str:
    parts = path.relative_to(base).parts
    return "".join("/" + re.sub(r"([][*?\\ ])", r"\\\1", part) for part in parts)


def _image_places(jobs: Iterable[Job]) -> set[Path]:
    names: set[str] = set()
    for spec in {spec for job in jobs for spec in job.datasets}:
        named = local_paths(spec)
        names.update(filter(None, [*named, spec.wds_cache_dir]))
        if not (spec.root or named or spec.name == "sample"):
            names.add(_STOCK_ROOT)
    # A manifest names each of its images.
    folders = {os.path.dirname(n) if n.lower().endswith(_MEDIA) else n for n in names}
    places = {Path(folder).resolve() for folder in folders if os.path.isdir(folder or ".")}
    return {place for place in places if not places.intersection(place.parents)}


def _named_files(jobs: Iterable[Job]) -> set[Path]:
    """What a teammate needs from git: class files, manifests, recipes and the like."""
    groups = [g for j in jobs for g in (*j.datasets, j.listed, j.recipe, j.imported, j.scoring)]
    named = {getattr(g, s.name) for g in groups for s in settings_of(g) if s.reads}
    named = {n for n in named if n and os.path.isfile(n) and not n.lower().endswith(_MEDIA)}
    return {Path(name).resolve() for name in (*named, layout.PARAMS)}


def _image_lines(git: Git, folder: Path, base: Path, needed: set[Path]) -> list[str]:
    everything = files_under(folder)
    samples = {os.path.splitext(p)[1]: Path(p) for p in everything if p.lower().endswith(_MEDIA)}
    exposed = _undecided(git, list(samples.values()))
    if not exposed:
        return []
    if git.ask("ls-files", "--", *map(literal, exposed)):
        progress.note(f"git already tracks images in {folder.name}: `git rm --cached` drops them")
    mixed = any(p.is_relative_to(folder) for p in needed) or any(
        p.endswith(".dvc") for p in everything
    )
    if len(exposed) == len(samples) and not mixed:
        return [f"{_pattern(folder, base)}/"]
    return [f"{_pattern(folder, base)}/**/*{path.suffix}" for path in exposed]


def ignore_images(jobs: Sequence[Job], all_jobs: Sequence[Job]) -> None:
    """Adds the image folders of `jobs` to .gitignore, and their results, which hold thumbnails."""
    project = Path.cwd().resolve()
    found = Git(project).ask("rev-parse", "--show-toplevel")
    if not found:
        return
    top = Path(found).resolve()
    git, needed = Git(top), _named_files(all_jobs)
    probes = [project / layout.results(job.name) / "row.json" for job in jobs]
    add_lines(
        project / ".gitignore", (f"{_pattern(p.parent, project)}/" for p in _undecided(git, probes))
    )
    places = sorted(place for place in _image_places(jobs) if place.is_relative_to(top))
    for folder in [top] * (top in places) or _undecided(git, places):
        base = project if folder.is_relative_to(project) else top
        lines = _image_lines(git, folder, base, needed)
        if add_lines(base / ".gitignore", lines):
            progress.note(f"Added {', '.join(lines)} to .gitignore, so that no image is committed")
