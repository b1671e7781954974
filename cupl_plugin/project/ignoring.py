"""Keeps a project's images out of git, so that sharing it shares banks and scores."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from cupl_plugin import progress, stock
from cupl_plugin.cache import files_under
from cupl_plugin.datasets.pictures import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from cupl_plugin.project import layout
from cupl_plugin.project.jobs import Job
from cupl_plugin.project.state import States
from cupl_plugin.settings import settings_of
from prompt_bank import files
from prompt_bank.git import Git, literal

_MEDIA = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".tar", ".tar.gz", ".tgz", ".parquet")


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


def _is_media(path: str) -> bool:
    return path.lower().endswith(_MEDIA)


def _places(jobs: Iterable[Job], states: States) -> set[str]:
    places: set[str] = set()
    for spec in {spec for job in jobs for spec in job.datasets}:
        named = states.paths(spec)
        places.update(filter(None, [*named, spec.wds_cache_dir]))
        if not (spec.root or named or spec.name == "sample"):
            places.add(stock.DEFAULT_ROOT)  # clip_benchmark downloads to it.
    return places


def _named_files(jobs: Iterable[Job]) -> set[Path]:
    """What a teammate needs from git: class files, manifests, recipes and the like."""
    groups = [g for j in jobs for g in (*j.datasets, j.listed, j.recipe, j.imported, j.scoring)]
    named = {getattr(g, s.name) for g in groups for s in settings_of(g) if s.reads}
    named = {n for n in named if n and os.path.isfile(n) and not _is_media(n)}
    return {Path(name).resolve() for name in (*named, layout.PARAMS)}


def _samples(paths: Iterable[str]) -> list[Path]:
    """One file for each folder and suffix."""
    found = {(os.path.dirname(p), os.path.splitext(p)[1]): p for p in paths if _is_media(p)}
    return [Path(p).parent.resolve() / Path(p).name for p in found.values()]


class _Ignorer:
    def __init__(self, project: Path, top: Path) -> None:
        self.project, self.top, self.git = project, top, Git(top)

    def exposed(self, paths: Iterable[Path]) -> list[Path]:
        return _undecided(self.git, [path for path in paths if path.is_relative_to(self.top)])

    def base(self, path: Path) -> Path:
        return self.project if path.is_relative_to(self.project) else self.top

    def add(self, folder: Path, ending: str) -> str:
        """Returns the line, if it is new."""
        parts = folder.relative_to(self.base(folder)).parts
        line = "".join("/" + re.sub(r"([][*?\\ ])", r"\\\1", part) for part in parts) + ending
        return line * add_lines(self.base(folder) / ".gitignore", [line])

    def _add_images(self, folder: Path, ending: str, sample: Path) -> None:
        if line := self.add(folder, ending):
            progress.note(f"Added {line} to .gitignore, so that no image is committed")
            if self.git.ask("ls-files", "--", literal(sample)):
                progress.note("git already tracks some of them; `git rm -r --cached` drops them")

    def folder(self, folder: Path, needed: set[Path]) -> None:
        """Whole, unless it also holds what must be committed."""
        everything = files_under(folder)
        samples = _samples(everything)
        exposed = self.exposed(samples)
        mixed = any(p.is_relative_to(folder) for p in needed) or len(exposed) < len(samples)
        if mixed or any(path.endswith(".dvc") for path in everything):
            self.by_suffix(exposed)
        elif exposed:
            self._add_images(folder, "/", exposed[0])

    def by_suffix(self, exposed: Sequence[Path]) -> None:
        """A line for each suffix, in the least folder of each top-level one that holds them."""
        groups = defaultdict(list)
        for path in exposed:
            base = self.base(path)
            groups[base, path.parent.relative_to(base).parts[:1], path.suffix].append(path)
        for paths in groups.values():
            common = Path(os.path.commonpath([path.parent for path in paths]))
            depth = "/**" * (len(paths) > 1)
            self._add_images(common, f"{depth}/*{paths[0].suffix}", paths[0])


def ignore_images(jobs: Sequence[Job], all_jobs: Sequence[Job], states: States) -> None:
    """Adds the images of `jobs` to .gitignore, and their results, which hold thumbnails."""
    project = Path.cwd().resolve()
    top = Git(project).ask("rev-parse", "--show-toplevel")
    if not top:
        return
    ignorer = _Ignorer(project, Path(top).resolve())
    results = [project / layout.results(job.name) / "row.json" for job in jobs]
    for row in ignorer.exposed(results) if not Path("results").is_symlink() else ():
        ignorer.add(row.parent, "/")
    places = _places(jobs, states)
    folders = {Path(p).resolve() for p in places if not _is_media(p) and os.path.isdir(p)}
    for folder in sorted(folders):
        if folder == ignorer.top or ignorer.exposed([folder]):
            ignorer.folder(folder, _named_files(all_jobs))
    ignorer.by_suffix(ignorer.exposed(_samples(sorted(places))))
