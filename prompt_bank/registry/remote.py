"""Another team's repository: its versions and their files. All that it holds is untrusted."""

import posixpath
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from prompt_bank import dvc_repo, files
from prompt_bank.bank import Bank
from prompt_bank.errors import CuplError, quoted
from prompt_bank.git import Git
from prompt_bank.registry.artifacts import MANIFEST, listed_path
from prompt_bank.registry.release import ANY_VERSION, Release, checked_name, checked_version
from prompt_bank.registry.tags import releases_in
from prompt_bank.store import load, loads


class Remote:
    def __init__(self, address: str, git: Git) -> None:
        self.address, self.git, self.releases = address, git, releases_in(git)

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
        elif which in ("", "latest", "greatest"):
            chosen = [r for r in current if "-" not in r.version.partition("+")[0]] or current
            cause = "has been withdrawn"
        else:
            version = checked_version(which, ANY_VERSION)
            chosen = [r for r in named if r.version == version]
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
        manifest = posixpath.join(release.folder or "", MANIFEST)
        if not (listed := listed_path(self._blob(release.commit, manifest) or b"", release.name)):
            raise CuplError(f"{release.tag}: {manifest} does not list it under artifacts")
        path = posixpath.normpath(posixpath.join(release.folder or "", listed))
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


def fetch(repo: str, names: Sequence[str]) -> list[tuple[Release, Bank]]:
    """Published banks, without writing them anywhere."""
    with opened(repo) as remote:
        return [(release, remote.read(release)[0]) for release in map(remote.choose, names)]


def banks_named(repo: str | None, names: Sequence[str]) -> list[tuple[Release | None, Bank]]:
    """Files; or with `repo`, its published banks, but for names that end in `.json`."""
    published = [name for name in names if repo and not name.lower().endswith(".json")]
    found = dict(zip(published, fetch(repo, published), strict=True)) if repo and published else {}
    return [found.get(name) or (None, load(name)) for name in names]
