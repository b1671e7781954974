"""`cupl init`: a working DVC project, with nothing of the user's replaced."""

import io
import itertools
import os
from contextlib import chdir
from pathlib import Path
from typing import Any

from cupl_plugin.project import layout, outs
from cupl_plugin.project.ignoring import add_lines
from cupl_plugin.project.layout import PARAMS, PIPELINE, TEMPLATES
from prompt_bank import CuplError, dvc_repo, files, outputs
from prompt_bank.git import Git

# With core.autocrlf, git would rewrite line ends and DVC would see changed banks.
_ATTRIBUTES = ["/banks/** -text", "/.inputs/** -text", "/metrics/** -text"]
_FLOWER_NAMES = Path("flower-names.csv")
_ANOTHER = "belongs to another pipeline"


def _parsed(path: Path) -> Any:
    try:
        return layout.read_mapping(path) if path.exists() else {}
    except CuplError:
        return None


def _has_jobs(params: Any) -> bool:
    jobs = params and params.get("jobs")
    return isinstance(jobs, dict) and any(
        isinstance(job, dict) and job.keys() & {"recipe", "import", "pull"} for job in jobs.values()
    )


def _has_our_stages(pipeline: Any) -> bool:
    return bool(pipeline) and "cupl stage " in repr(pipeline.get("stages"))


def _params_text(paper: bool, llm: str | None) -> str:
    if not paper:
        return files.read_text(TEMPLATES / PARAMS)
    import jinja2

    template = files.read_text(TEMPLATES / "paper.yaml.jinja")
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    return environment.from_string(template).render(llm=llm)


def _pipeline_text(artifacts: object) -> str:
    from ruamel.yaml import YAML

    listing = io.StringIO()
    if artifacts:
        YAML().dump({"artifacts": artifacts}, listing)
    return files.read_text(TEMPLATES / PIPELINE) + listing.getvalue()


def _foreign(names: list[str], wanted: dict[Path, str]) -> dict[Path, str]:
    """Each file that the project would replace though cupl did not write it, and why it counts."""
    targets = outs.targets(names) | {layout.bank(name): outs.bank_objection for name in names}
    if _FLOWER_NAMES in wanted:
        targets[_FLOWER_NAMES] = outputs.opens_with(wanted[_FLOWER_NAMES])
    found = {}
    for path, objection in targets.items():
        if path.exists() and not path.is_file():
            found[path] = "is not a plain file"
        elif path.exists() and path.stat().st_size and (cause := objection(path)):
            found[path] = cause
    folders = {*map(layout.results, names), Path("results"), *(path.parent for path in targets)}
    return found | {path: "is not a folder" for path in sorted(folders) if path.is_file()}


def _move_aside(path: Path) -> str:
    names = (f"{path.name}.bak{number or ''}" for number in itertools.count())
    aside = next(other for other in map(path.with_name, names) if not os.path.lexists(other))
    path.rename(aside)
    return f"Moved {path.as_posix()} to {aside.as_posix()}"


def _start_repositories() -> list[str]:
    project, done = Path.cwd().resolve(), []
    git = Git(project)
    if git.ask("rev-parse", "--show-toplevel") is None:
        git.run("init", "--quiet")
        done.append("Made a git repository")
    top = Path(git.run("rev-parse", "--show-toplevel")).resolve()
    root = dvc_repo.root_of(project)
    if not (root and root.is_relative_to(top)):
        dvc_repo.initialise(project, subdir=project != top)
        done.append("Initialised DVC, with analytics off")
    return done


def _add_git_lines() -> list[str]:
    made = [path for path in outs.targets([]) if path.parent != layout.NOTES]
    ignored = [*(f"/{path.as_posix()}" for path in made), "/dvc_plots/"]
    # In a results folder of the user's own, each job's part is ignored as it comes.
    ignored += [] if os.path.lexists("results") else ["/results/"]
    wanted = {".gitattributes": _ATTRIBUTES, ".gitignore": ignored}
    added = {name: add_lines(Path(name), lines) for name, lines in wanted.items()}
    return [f"Added {count} lines to {name}" for name, count in added.items() if count]


def _absent_datasets(params: Any) -> list[str]:
    jobs = [job for job in params["jobs"].values() if job.get("optional")]
    places = {job["dataset"]: job["dataset_root"] for job in jobs}
    return [
        f"{name} is skipped until you put its images in {place}"
        for name, place in places.items()
        if not os.path.exists(place)
    ]


def _init_here(shown: Path, paper: bool, llm: str | None, force: bool) -> list[str]:
    params, pipeline = _parsed(PARAMS), _parsed(PIPELINE)
    wanted: dict[Path, str] = {}
    foreign: dict[Path, str] = {}
    if not _has_our_stages(pipeline) or (force and layout.is_first_release()):
        wanted[PIPELINE] = _pipeline_text(pipeline and pipeline.get("artifacts"))
        # `cupl publish` writes a dvc.yaml that only lists artifacts.
        if pipeline is None or pipeline.keys() - {"artifacts"}:
            foreign[PIPELINE] = _ANOTHER
    if not _has_jobs(params):
        if PARAMS.exists() and PARAMS.stat().st_size:
            foreign[PARAMS] = _ANOTHER
        if paper:
            wanted[_FLOWER_NAMES] = files.read_text(TEMPLATES / _FLOWER_NAMES)
        wanted[PARAMS] = _params_text(paper, llm)
        params = files.parse_yaml(wanted[PARAMS], PARAMS)
    foreign |= _foreign([*map(str, params["jobs"]), *map(str, params.get("refine") or ())], wanted)
    if foreign and not force:
        causes = "; ".join(f"{(shown / path).as_posix()} {why}" for path, why in foreign.items())
        raise CuplError(
            f"{causes}. Give cupl's pipeline its own folder, as in `cupl init prompts`, "
            "or pass --force to move these aside"
        )
    done = [*_start_repositories(), *map(_move_aside, foreign)]
    done += [f"Kept your {path}" for path in (PIPELINE, PARAMS) if path not in wanted]
    for path, text in wanted.items():
        files.write(path, text)
        done.append(f"Wrote {path}")
    return [*done, *_add_git_lines(), *(_absent_datasets(params) if PARAMS in wanted else ())]


def init(
    folder: files.AnyPath = ".", paper: bool = False, llm: str | None = None, force: bool = False
) -> list[str]:
    """Returns what was done, a line for each step. `llm` writes the paper's banks afresh."""
    if llm and not paper:
        raise CuplError("--llm goes with --paper; in another project, set 'llm' in params.yaml")
    Path(folder).mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        return _init_here(Path(folder), paper, llm, force)
