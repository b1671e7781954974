"""Where a project keeps its files. All paths are relative to its folder."""

from pathlib import Path
from typing import Any

from prompt_bank import CuplError, files, scores

TEMPLATES = Path(__file__).with_name("templates")
PARAMS, PIPELINE = Path("params.yaml"), Path("dvc.yaml")
BANKS, NOTES, PLOTS = Path("banks"), Path(".inputs"), Path("plots")
REPORT, PLOT_TEMPLATE = Path("report.html"), PLOTS / "sweep.json"


def bank(name: str) -> Path:
    return BANKS / f"{name}.json"


def results(job: str) -> Path:
    return Path("results", job)


def metrics(job: str) -> Path:
    return Path("metrics", f"{job}.json")


def committed_scores(job: str) -> Path:
    return scores.committed_path(Path(), job)


def read_mapping(path: Path) -> dict[Any, Any]:
    content = files.parse_yaml(files.read_text(path), path) or {}
    if not isinstance(content, dict):
        raise CuplError(f"{path} must be a YAML mapping")
    return content


def pipeline() -> dict[Any, Any]:
    return read_mapping(PIPELINE) if PIPELINE.exists() else {}


def is_first_release() -> bool:
    """Whether dvc.yaml is that of cupl 0.1, under which DVC empties plots/ and results/JOB."""
    try:
        outs = pipeline()["stages"]["report"]["outs"]
    except (KeyError, TypeError):
        return False
    return {PLOTS.name: {"cache": False}} in outs
