"""The notes in .inputs/, on which the stages depend.

A note's first line is a hash of what its stage reads. Its second counts the times that the stage's
outputs were found out of date. `dvc commit` can declare any output current, but the next run
counts one up, and DVC sees a changed dependency.
"""

from pathlib import Path

from cupl_plugin.cache import key_of
from cupl_plugin.project import currency, layout
from cupl_plugin.project.jobs import Job
from cupl_plugin.project.state import States, local, text_state
from prompt_bank import files, scores


def _note(name: str, state: object, stale: bool) -> str:
    path = layout.NOTES / name
    earlier = path.read_bytes() if path.exists() else b""
    count = sum(map(int, earlier.split()[1:])) + (stale and bool(earlier))
    text = f"{key_of(state).hex()}\n" + f"{count}\n" * bool(count)
    if text.encode() != earlier:
        files.write(path, text)
    return text


def _scores_are_current(job: Job, digests: dict[Path, str | None]) -> bool:
    paths = [*job.banks.values(), *([Path(job.scoring.baseline)] if job.scoring.baseline else [])]
    for path in paths:
        if path not in digests:
            bank = currency.held(path)
            digests[path] = bank.digest if bank else None
    found = scores.in_results(layout.results(job.name).glob("*.json"))
    return {score.bank_digest for score in found} == {digests[path] for path in paths}


class _Writer:
    def __init__(self, states: States) -> None:
        self.states = states
        self.digests: dict[Path, str | None] = {}
        self.bank_notes: dict[Path, str] = {}

    def _banks_are_current(self, job: Job) -> bool:
        for seed, path in job.banks.items():
            bank = currency.held(path)
            self.digests[path] = bank.digest if bank else None
            if not (bank and currency.is_current(job, seed, bank, self.states, quick=True)):
                return False
        return True

    def bank(self, job: Job) -> None:
        states = self.states
        dataset = None if job.skipped else states.local_dataset(job.data)
        state: list[object] = ["skipped"]
        if not job.skipped:
            # For most jobs this is the hash of cupl 0.1, so that an upgrade reruns no bank's stage.
            state = [states.bank(job, job.seeds[0]), dataset and dataset.classes]
            wordnet = local(job.recipe.wordnet_dir)
            more: list[object] = [job.seeds[1:], wordnet and states.content(wordnet)]
            more += [job.kind != "pull" and text_state(job.data.templates)]
            more += [job.refinement and self.bank_notes[layout.bank(job.refinement.parent.name)]]
            state += more if any(more) else []
        stale = not (job.skipped or self._banks_are_current(job))
        note = _note(f"{job.name}.bank", state, stale)
        self.bank_notes |= dict.fromkeys(job.banks.values(), note)

    def score(self, job: Job) -> None:
        state: list[object] = [self.bank_notes[layout.bank(job.name)]]
        stale = False
        if not job.skipped:
            # Another job's bank may change later in this run; its note changes now.
            theirs = self.bank_notes.get(Path(job.scoring.baseline or ""))
            state += [self.states.score(job, without=["baseline"] if theirs else []), theirs]
            # Where there are no results, as in a fresh clone, DVC runs the stage unasked.
            stale = layout.results(job.name).exists() and not _scores_are_current(job, self.digests)
        _note(f"{job.name}.score", state, stale)


def _report_is_behind(jobs: dict[str, Job]) -> bool:
    results = [path for name in jobs for path in layout.results(name).glob("*.json")]
    newest = max((path.stat().st_mtime_ns for path in results), default=0)
    return layout.REPORT.exists() and layout.REPORT.stat().st_mtime_ns < newest


def write_notes(jobs: dict[str, Job], states: States) -> None:
    writer = _Writer(states)
    for write in (writer.bank, writer.score):
        for job in jobs.values():
            write(job)
    _note("report", None, _report_is_behind(jobs))
