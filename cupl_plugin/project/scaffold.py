"""`cupl init`: a working DVC project, with nothing overwritten."""

from pathlib import Path

from prompt_bank import CuplError, dvc_repo, files, git

TEMPLATES = Path(__file__).with_name("templates")
_LINES = {
    # With core.autocrlf, git would rewrite line ends and DVC would see changed banks.
    ".gitattributes": ["/banks/** -text", "/.inputs/** -text", "/metrics/** -text"],
    ".gitignore": ["/results/", "/plots/", "/dvc_plots/", "/report.*"],
}


def _is_ours(path: Path) -> bool:
    text = files.read_text(path)
    return "cupl stage" in text if path.name == "dvc.yaml" else "jobs:" in text


def init(folder: files.AnyPath = ".", paper: bool = False) -> list[str]:
    """Returns what was done, a line for each step."""
    project = Path(folder).resolve()
    sources = {"dvc.yaml": "dvc.yaml", "params.yaml": "paper.yaml" if paper else "params.yaml"}
    for name in sources:
        if (project / name).exists() and not _is_ours(project / name):
            raise CuplError(
                f"{Path(folder, name)} belongs to another pipeline. "
                "Give cupl's its own folder: `cupl init prompts`"
            )
    project.mkdir(parents=True, exist_ok=True)
    done = []
    if git.ask(project, "rev-parse", "--show-toplevel") is None:
        git.run(project, "init", "--quiet")
        done.append("Made a git repository")
    top = Path(git.run(project, "rev-parse", "--show-toplevel")).resolve()
    root = dvc_repo.root_of(project)
    if not (root and root.is_relative_to(top)):
        dvc_repo.initialise(project, subdir=project != top)
        done.append("Initialised DVC, with analytics off")
    for name, source in sources.items():
        if (project / name).exists():
            done.append(f"Kept your {name}")
        else:
            files.write(project / name, (TEMPLATES / source).read_bytes())
            done.append(f"Wrote {name}")
    for name, lines in _LINES.items():
        old = (project / name).read_bytes() if (project / name).exists() else b""
        if missing := [line.encode() for line in lines if line.encode() not in old.splitlines()]:
            gap = b"\n" if old and not old.endswith(b"\n") else b""
            files.write(project / name, old + gap + b"\n".join(missing) + b"\n")
            done.append(f"Added {len(missing)} lines to {name}")
    return done
