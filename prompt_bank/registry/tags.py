"""What a repository's tags say, in the forms of GTO, DVC's registry tool."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from prompt_bank.git import Git
from prompt_bank.registry.release import TAG, Label, Release, version_order

_FIELDS = "%(refname:strip=2) %(creatordate:unix) %(*objectname) %(objectname) %(contents:subject)"


class _Event(NamedTuple):
    """Sorts by age. Within a second, GTO's counter decides, and an undoing comes last."""

    time: int
    counter: int
    undoes: bool
    version: str
    stage: str
    commit: str
    message: str


def _label(message: str) -> Label:
    try:
        return Label.model_validate_json(message)
    except ValidationError:
        return Label()  # A tag made by hand, or with DVC's own tools.


def _stages(events: list[_Event]) -> dict[str, str]:
    """For each stage, the commit that got it last and still has it."""
    latest = {(event.stage, event.commit): event for event in events if event.stage}
    return {event.stage: event.commit for event in sorted(latest.values()) if not event.undoes}


def _versions(folder: str | None, name: str, events: list[_Event]) -> list[Release]:
    by_version = defaultdict(list)
    for event in events:
        by_version[event.version].append(event)
    retired = [event for event in by_version.pop("", []) if not event.stage]
    stages, releases = _stages(events), []
    for version, own in by_version.items():
        if not (registered := [event for event in own if not event.undoes]):
            continue
        last = registered[-1]
        # A version that is registered again keeps what its first tag said.
        first = next(event for event in registered if event.commit == last.commit)
        # A lightweight tag has its commit's date, so it may seem older than what it withdraws.
        cancelled = own[-1].undoes or len(own) > len(registered) == 1
        releases.append(
            Release(
                **dict(_label(first.message)),
                name=name,
                folder=folder,
                version=version,
                commit=last.commit,
                date=datetime.fromtimestamp(first.time, UTC).date().isoformat(),
                withdrawn=cancelled or any(event > last for event in retired),
                stages=[stage for stage, commit in stages.items() if commit == last.commit],
            )
        )
    return releases


def releases_in(git: Git) -> list[Release]:
    """By name, and then oldest first."""
    by_name = defaultdict(list)
    for line in git.run("for-each-ref", f"--format={_FIELDS}", "refs/tags").split("\n"):
        tag, time, commit, plain, message = (line + "    ").split(" ", 4)
        if parts := TAG.fullmatch(tag):
            version, stage = parts["version"] or "", parts["stage"] or ""
            undoes = bool(parts["cancel"] or not (version or stage))
            order = min(int(time or 0), 2**32), int(parts["counter"] or 0), undoes
            event = _Event(*order, version, stage, commit or plain, message)
            by_name[parts["folder"], parts["name"]].append(event)
    found = [r for place, events in by_name.items() for r in _versions(*place, sorted(events))]
    return sorted(found, key=lambda release: (release.full_name, version_order(release.version)))
