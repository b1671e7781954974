"""A job's numbers as it commits them: for `dvc metrics`, and for `cupl publish`."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cupl_plugin.evaluate.results import Result, comparisons
from cupl_plugin.project import layout
from cupl_plugin.project.jobs import Job
from prompt_bank import CuplError, files, outputs, scores


def _holds_metrics(path: Path) -> bool:
    content = files.read_json(path)
    if not isinstance(content, dict):
        return False
    tables = [content] if "standard" in content else content.values()
    return all(isinstance(rows, dict) and "standard" in rows and len(rows) > 1 for rows in tables)


def _holds_scores(path: Path) -> bool:
    files.validated(scores.Scores, files.read_json(path), path)
    return True


def _objection(path: Path) -> str | None:
    try:
        ours = _holds_metrics(path) if path.suffix == ".json" else _holds_scores(path)
    except CuplError:
        ours = False
    return None if ours else outputs.NOT_OURS


def targets(name: str) -> dict[Path, outputs.Objection]:
    return dict.fromkeys((layout.metrics(name), layout.committed_scores(name)), _objection)


def _row_name(result: Result) -> str:
    name = result.prompts.replace(result.bank, "bank", 1) if result.bank else result.prompts
    saw_images, saw_labels = bool(result.unlabelled_images), bool(result.labelled_images)
    return name + "_saw_images" * saw_images + "_saw_labels" * saw_labels


def _rows(group: list[Result]) -> dict[str, float]:
    """A row is the mean over the seeds."""
    by_name, rows = defaultdict(list), {}
    for result in group:
        by_name[_row_name(result)].append(result.score)
    for name, own in by_name.items():
        rows[name] = round(statistics.fmean(own), 5)
        if len(own) > 1:
            rows[f"{name}_sd"] = round(statistics.stdev(own), 5)
    return rows


def _summary(results: list[Result]) -> dict[str, Any]:
    groups = [group for group in comparisons(results) if any(result.bank for result in group)]
    if len(groups) == 1:
        return _rows(groups[0])
    labels = [f"{group[0].model}/{group[0].pretrained}" for group in groups]
    return {
        label if labels.count(label) == 1 else f"{label}#{number}": _rows(group)
        for number, (label, group) in enumerate(zip(labels, groups, strict=True), 1)
    }


def write_metrics(job: Job, results: Sequence[Result]) -> None:
    published: dict[str, list[dict[str, Any]]] = {path.stem: [] for path in job.banks.values()}
    own = [result for result in results if not result.bank or result.bank in published]
    for result in own:
        if result.bank:
            score = scores.score_of(result.model_dump(), job.name)
            published[result.bank].append(score.model_dump())
    files.write_json(layout.metrics(job.name), _summary(own))
    files.write_json(layout.committed_scores(job.name), published)
