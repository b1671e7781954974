"""Listing and fetching. All that the other repository holds is untrusted."""

import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import RootModel, ValidationError

from prompt_bank import dvc_repo, files, git
from prompt_bank.bank import Record
from prompt_bank.errors import CuplError, quoted
from prompt_bank.registry.release import TAG, Label, Release, checked_name, checked_version
from prompt_bank.store import check_replaceable, load, loads

LOCK_FILE = "cupl.lock"


class _Pin(Record):
    commit: str
    digest: str


_Lock = RootModel[dict[str, dict[str, _Pin]]]


@contextmanager
def _cloned(repo: str) -> Iterator[Path]:
    if repo.startswith("-"):
        raise CuplError(f"{repo!r} is not a repository's path or URL")
    with tempfile.TemporaryDirectory() as folder:
        git.run(Path.cwd(), "clone", "--bare", "--quiet", "--filter=blob:none", "--", repo, folder)
        yield Path(folder)


def _releases(clone: Path) -> list[Release]:
    fields = "--format=%(refname:strip=2) %(*objectname) %(contents:subject)"
    releases = []
    for line in git.run(clone, "for-each-ref", fields, "refs/tags").split("\n"):
        tag, commit, message = (line + "  ").split(" ", 2)
        if parts := TAG.fullmatch(tag):
            try:
                label = Label.model_validate_json(message)
            except ValidationError:
                label = Label()  # A tag made by hand, or with DVC's own tools.
            commit = commit or git.run(clone, "rev-parse", f"refs/tags/{tag}")
            releases.append(
                Release.model_validate({**dict(label), **parts.groupdict(), "commit": commit})
            )
    return sorted(releases, key=lambda r: (r.full_name, [int(n) for n in r.version.split(".")]))


def list_banks(repo: str) -> list[Release]:
    """Every published version in a repository, by name and then oldest first."""
    with _cloned(repo) as clone:
        return _releases(clone)


def _choose(releases: list[Release], wanted: str) -> Release:
    name, _, version = wanted.partition("@")
    checked_name(name.rpartition(":")[2])
    named = [r for r in releases if r.full_name == name] or [r for r in releases if r.name == name]
    if len({r.full_name for r in named}) != 1:
        names = quoted(sorted({r.full_name for r in releases})) or "none"
        raise CuplError(f"no single bank is published as {name!r}; published: {names}")
    chosen = [r for r in named if not version or r.version == checked_version(version)]
    if not chosen:
        raise CuplError(f"{name} has no version {version}, only {quoted(r.version for r in named)}")
    return chosen[-1]


def _blob(clone: Path, commit: str, path: str) -> bytes | None:
    size = git.ask(clone, "cat-file", "-s", f"{commit}:{path}")
    if size is None:
        return None
    files.check_size(int(size), path)
    return git.output(clone, "cat-file", "blob", f"{commit}:{path}")


def _artifact_path(clone: Path, release: Release) -> str:
    manifest = posixpath.join(release.folder or "", "dvc.yaml")
    text = files.decode(_blob(clone, release.commit, manifest) or b"", manifest)
    try:
        listed = files.parse_yaml(text, manifest)["artifacts"][release.name]["path"]
        path: str = posixpath.normpath(posixpath.join(release.folder or "", listed))
    except (KeyError, TypeError):
        raise CuplError(f"{release.tag}: {manifest} does not list it under artifacts") from None
    if path.startswith(("/", "..")) or not path.isprintable():
        raise CuplError(f"{release.tag}: its path {path!r} leaves the repository")
    return path


def _was_pulled(path: files.AnyPath, lock: _Lock) -> bool:
    """Its publisher may have edited it by hand, but it can be fetched again."""
    try:
        digest = load(path).digest
    except CuplError:
        return False
    return any(pin.digest == digest for pins in lock.root.values() for pin in pins.values())


def pull(repo: str, name: str, output: files.AnyPath, force: bool = False) -> Release:
    """Fetch `NAME` or `NAME@vX.Y.Z` byte for byte, and pin it in `cupl.lock` beside `output`."""
    lock_path = Path(output).with_name(LOCK_FILE)
    lock = files.validated(
        _Lock, files.read_json(lock_path) if lock_path.exists() else {}, lock_path
    )
    check_replaceable(output, force or _was_pulled(output, lock))
    address = git.without_credentials(repo).rstrip("/")
    with _cloned(repo) as clone:
        release = _choose(_releases(clone), name)
        pins = lock.root.setdefault(address, {})
        # Under any address: one repository can be spelled in many ways.
        known = [
            p[release.tag] for a, p in lock.root.items() if release.tag in p and _same(a, address)
        ]
        if moved := next((pin for pin in known if pin.commit != release.commit), None):
            raise CuplError(
                f"the tag {release.tag} has moved from commit {moved.commit[:12]} to "
                f"{release.commit[:12]}. To accept that, remove its entry from {lock_path}"
            )
        path = _artifact_path(clone, release)
        data = _blob(clone, release.commit, path)
    if data is None:
        data = dvc_repo.fetch(repo, release.commit, path)
    digest = loads(files.decode(data, release.tag), release.tag).digest
    if {release.digest or digest, *(pin.digest for pin in known)} != {digest}:
        raise CuplError(f"{release.tag} does not hold the bank that was published under that tag")
    release.digest = digest
    pins[release.tag] = _Pin(commit=release.commit, digest=digest)
    files.write(output, data)
    files.write_json(lock_path, lock.model_dump())
    return release


def _same(first: str, second: str) -> bool:
    def plain(address: str) -> str:
        address = address.removeprefix("file://")
        return (str(Path(address).resolve()) if ":" not in address else address).removesuffix(
            ".git"
        )

    return plain(first) == plain(second)
