"""The pipeline's outputs: none may be a file of the user's, and a removed job leaves none."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cupl_plugin import progress
from cupl_plugin.evaluate.results_folder import written_by_eval
from cupl_plugin.project import currency, layout, metrics, shelf
from cupl_plugin.project.jobs import Job
from prompt_bank import CuplError, outputs, store
from prompt_bank.registry.pins import was_pulled

_NOTE = re.compile(rb"[0-9a-f]{32}\r?\n(\d+\r?\n)?")


def bank_objection(path: Path) -> str | None:
    """A bank that the user has changed passes too: the stage keeps it."""
    try:
        bank = store.load(path)
    except CuplError as error:
        return str(error).removeprefix(f"{path} ")
    # In what it imported or refined, cupl 0.1 recorded no job.
    if bank.provenance.job or (
        store.maker(bank) in ("import", "refine") and bank.name == path.stem
    ):
        return None
    ours = currency.is_users_work(bank, path) or was_pulled(path)
    return None if ours else f"holds another bank ({bank.name}, {bank.dataset})"


def _note_objection(path: Path) -> str | None:
    return (
        None
        if path.stat().st_size < 100 and _NOTE.fullmatch(path.read_bytes())
        else outputs.NOT_OURS
    )


def plot_targets() -> dict[Path, outputs.Objection]:
    from cupl_plugin.report import sweep_targets

    template = (layout.TEMPLATES / layout.PLOT_TEMPLATE.name).read_text(encoding="utf-8")
    return sweep_targets(layout.PLOTS) | {layout.PLOT_TEMPLATE: outputs.opens_with(template)}


def _records(name: str) -> dict[Path, outputs.Objection]:
    notes = {layout.NOTES / f"{name}.{stage}": _note_objection for stage in ("bank", "score")}
    return metrics.targets(name) | notes


def targets(names: Iterable[str]) -> dict[Path, outputs.Objection]:
    """What the pipeline writes for these jobs, but for their banks and results."""
    from cupl_plugin.report import report_targets

    found = report_targets(layout.REPORT) | plot_targets()
    found[layout.NOTES / "report"] = _note_objection
    for name in names:
        found |= _records(name)
    return found


def _files_in(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in sorted(names)]


def _is_litter(path: Path) -> bool:
    return path.name in (".DS_Store", "Thumbs.db") or path.suffix == ".partial"


def guard(jobs: dict[str, Job]) -> None:
    """Runs before any other stage, and so before DVC deletes anything."""
    ours = targets(jobs)
    outputs.claim(ours)
    if not layout.is_first_release():
        return
    foreign = [path for path in _files_in(layout.PLOTS) if path not in ours]
    foreign += [p for n in jobs for p in _files_in(layout.results(n)) if not written_by_eval(p)]
    if names := ", ".join(path.as_posix() for path in foreign if not _is_litter(path)):
        raise CuplError(
            f"under this dvc.yaml, DVC would delete {names}, which cupl did not write. Move them "
            "away, or run `cupl init --force` for a dvc.yaml that deletes nothing"
        )


def clear_results(name: str) -> None:
    folder = layout.results(name)
    for path in filter(written_by_eval, _files_in(folder)):
        path.unlink()
    for empty in (*folder.glob("*/"), folder):
        with suppress(OSError):
            empty.rmdir()


def _remove_bank(path: Path, is_seeds: bool) -> None:
    if path.stat().st_size:
        bank = None if bank_objection(path) else store.load(path)
        if is_seeds and not (bank and bank.provenance.job):
            return  # It only has such a name.
        if not bank or currency.is_users_work(bank, path):
            progress.note(f"{path} belongs to no job, and stays because you changed it")
            return
        shelf.put(bank)
    path.unlink()


def remove_leftovers(jobs: dict[str, Job]) -> None:
    """What cupl wrote for jobs and seeds that params.yaml no longer has. The notes name them."""
    known = {path.stem for path in layout.NOTES.glob("*.bank") if not _note_objection(path)}
    wanted = {path for job in jobs.values() for path in job.banks.values()}
    for path in sorted(set(layout.BANKS.glob("*.json")) - wanted):
        # Where case is ignored, a job that was renamed from A to a still has that file.
        if any(other.exists() and other.samefile(path) for other in wanted):
            continue
        if known & {path.stem, re.sub(r"-seed\d+$", "", path.stem)}:
            _remove_bank(path, is_seeds=path.stem not in known)
    for name in sorted(known - jobs.keys()):
        progress.note(f"Removing the files of {name}, which {layout.PARAMS} no longer has")
        clear_results(name)
        for path, objection in _records(name).items():
            if path.is_file() and not objection(path):
                path.unlink()
