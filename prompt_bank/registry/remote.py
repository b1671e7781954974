"""Another team's repository: its versions and their files. All that it holds is untrusted."""

import posixpath
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from prompt_bank import dvc_repo, files
from prompt_bank.bank import Bank
from prompt_bank.errors import CuplError, quoted
from prompt_bank.git import Git
from prompt_bank.registry.release import (
    ANY_VERSION,
    TAG,
    Label,
    Release,
    checked_name,
    checked_version,
    version_order,
)
from prompt_bank.store import loads

_FIELDS = "%(refname:strip=2) %(creatordate:unix) %(*objectname) %(objectname) %(contents:subject)"


def _label(message: str) -> Label:
    try:
        return Label.model_validate_json(message)
    except ValidationError:
        return Label()  # A tag made by hand, or with DVC's own tools.


def _releases(git: Git) -> list[Release]:
    """Replays the tags in the order in which they were made."""
    events = []
    for line in git.run("for-each-ref", f"--format={_FIELDS}", "refs/tags").split("\n"):
        tag, time, commit, plain, message = (line + "    ").split(" ", 4)
        if parts := TAG.fullmatch(tag):
            when = min(int(time or 0), 2**32)
            # GTO numbers the tags of one second; a first registration has no number.
            order = (
                when,
                int(parts["counter"] or 0),
                bool(parts["cancel"] or not parts["version"]),
            )
            events.append((order, parts, commit or plain, message))
    by_name: dict[object, dict[str, Release]] = {}
    for (when, *_), parts, commit, message in sorted(events, key=lambda event: event[0]):
        own = by_name.setdefault((parts["folder"], parts["name"]), {})
        version, stage = parts["version"], parts["stage"]
        if version and not parts["cancel"]:
            day = datetime.fromtimestamp(when, UTC).date().isoformat()
            place = {"name": parts["name"], "folder": parts["folder"], "version": version}
            fields = dict(_label(message)) | place | {"commit": commit, "date": day}
            own[version] = Release.model_validate(fields)
            continue
        for release in own.values():
            if stage:
                release.stages = [other for other in release.stages if other != stage]
                release.stages += [stage] * (release.commit == commit and not parts["cancel"])
            elif version in (None, release.version):
                release.withdrawn = True
    found = [release for own in by_name.values() for release in own.values()]
    return sorted(found, key=lambda release: (release.full_name, version_order(release.version)))


class Remote:
    def __init__(self, address: str, git: Git) -> None:
        self.address, self.git, self.releases = address, git, _releases(git)

    def choose(self, wanted: str) -> Release:
        """`NAME@vX.Y.Z`, `NAME#STAGE`, or for `NAME` the newest that was not withdrawn."""
        name, mark, which = [*re.split("([@#])", wanted, maxsplit=1), "", ""][:3]
        checked_name(name.rpartition(":")[2])
        named = [r for r in self.releases if r.full_name == name]
        named = named or [r for r in self.releases if r.name == name]
        if len({r.full_name for r in named}) != 1:
            names = quoted(sorted({r.full_name for r in self.releases})) or "none"
            raise CuplError(f"no single bank is published as {name!r}; published: {names}")
        current = [r for r in named if not r.withdrawn]
        if mark == "#":
            chosen, cause = [r for r in current if which in r.stages], f"has no stage {which}"
        elif which in ("", "latest"):
            chosen = [r for r in current if "-" not in r.version.partition("+")[0]] or current
            cause = "has been withdrawn"
        else:
            chosen = [r for r in named if r.version == checked_version(which, ANY_VERSION)]
            cause = f"has no version {which}"
        if not chosen:
            raise CuplError(
                f"{name} {cause}; its versions are only {quoted(r.version for r in named)}"
            )
        return chosen[-1]

    def _blob(self, commit: str, path: str) -> bytes | None:
        size = self.git.ask("cat-file", "-s", f"{commit}:{path}")
        if size is None:
            return None
        files.check_size(int(size), path)
        return self.git.output("cat-file", "blob", f"{commit}:{path}")

    def _artifact_path(self, release: Release) -> str:
        manifest = posixpath.join(release.folder or "", "dvc.yaml")
        text = files.decode(self._blob(release.commit, manifest) or b"", manifest)
        try:
            listed = files.parse_yaml(text, manifest)["artifacts"][release.name]["path"]
            path: str = posixpath.normpath(posixpath.join(release.folder or "", listed))
        except (KeyError, TypeError):
            raise CuplError(f"{release.tag}: {manifest} does not list it under artifacts") from None
        if path.startswith(("/", "..")) or not path.isprintable():
            raise CuplError(f"{release.tag}: its path {path!r} leaves the repository")
        return path

    def read(self, release: Release) -> tuple[Bank, bytes]:
        path = self._artifact_path(release)
        data = self._blob(release.commit, path)
        if data is None:
            data = dvc_repo.fetch(self.address, release.commit, path)
        bank = loads(files.decode(data, release.tag), release.tag)
        if release.digest not in (None, bank.digest):
            raise CuplError(
                f"{release.tag} does not hold the bank that was published under that tag"
            )
        return bank, data


@contextmanager
def opened(repo: str) -> Iterator[Remote]:
    if repo.startswith("-"):
        raise CuplError(f"{repo!r} is not a repository's path or URL")
    with tempfile.TemporaryDirectory() as folder:
        Git(Path.cwd()).run("clone", "--bare", "--quiet", "--filter=blob:none", "--", repo, folder)
        # Named outright, as `safe.bareRepository=explicit` asks.
        yield Remote(repo, Git(Path(folder), GIT_DIR=folder))


def list_banks(repo: str) -> list[Release]:
    """Every published version in a repository, by name and then oldest first."""
    with opened(repo) as remote:
        return remote.releases


def fetch(repo: str, names: list[str]) -> list[tuple[Release, Bank]]:
    """Published banks, without writing them anywhere."""
    with opened(repo) as remote:
        return [(release, remote.read(release)[0]) for release in map(remote.choose, names)]
