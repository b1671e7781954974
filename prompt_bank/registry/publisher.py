"""`cupl publish`: every check first, then one atomic push.

Each step can be repeated, so the same command finishes what a killed one began.
"""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from prompt_bank import dvc_repo, files
from prompt_bank.errors import CuplError
from prompt_bank.git import Git, Interrupted, literal
from prompt_bank.matching import match
from prompt_bank.registry.artifacts import MANIFEST, with_artifact
from prompt_bank.registry.images import check_no_images
from prompt_bank.registry.labels import current_scores, label_of
from prompt_bank.registry.release import TAG, Label, Release, checked_name, checked_version
from prompt_bank.store import load


class _Listing(NamedTuple):
    """The change to dvc.yaml that a bank's first version needs."""

    path: Path
    before: bytes | None
    after: bytes | None  # None if the bank is listed already.


def _require_committed(git: Git, path: Path) -> None:
    name = path.relative_to(git.folder).as_posix()
    on_disk = git.run("hash-object", "--", name) if path.exists() else None
    if on_disk != git.ask("rev-parse", "--verify", "--quiet", f"HEAD:{name}"):
        raise CuplError(f"{name} is not committed: commit it, then publish")


def _listing(git: Git, root: Path, file: Path) -> _Listing:
    path = root / MANIFEST
    blob = f"HEAD:{path.relative_to(git.folder).as_posix()}"
    known = git.ask("cat-file", "-e", blob) is not None
    committed = git.output("cat-file", "blob", blob) if known else None
    after = with_artifact(committed or b"", file.stem, file.relative_to(root).as_posix())
    on_disk = path.read_bytes() if path.exists() else None
    if after and on_disk == after:  # A killed run got this far.
        return _Listing(path, committed, after)
    _require_committed(git, path)
    return _Listing(path, on_disk, after)


def _destination(git: Git, remote: str | None) -> tuple[str, list[str]]:
    """The remote, and where the branch goes. From a detached HEAD, only the tag is pushed."""
    branch = (git.ask("symbolic-ref", "HEAD") or "").removeprefix("refs/heads/")
    tracked = branch and git.ask("config", f"branch.{branch}.remote")
    remote = remote or (tracked != "." and tracked) or "origin"
    if remote.startswith("-") or remote not in git.run("remote").split():
        raise CuplError(f"there is no git remote {remote!r} to publish to: `git remote add` one")
    upstream = remote == tracked and git.ask("config", f"branch.{branch}.merge")
    return remote, [f"HEAD:{upstream or f'refs/heads/{branch}'}"] if branch else []


def _refs_of(git: Git, remote: str) -> dict[str, str]:
    lines = git.run("ls-remote", "--heads", "--tags", "--refs", remote).splitlines()
    return {ref: target for target, _, ref in (line.partition("\t") for line in lines)}


def _commit(git: Git, listing: _Listing, name: str, undo: ExitStack) -> None:
    """Through an index of its own: a kill during the user's hooks then leaves git unlocked."""
    manifest, head = literal(listing.path), git.run("rev-parse", "HEAD")
    if listing.after:
        undo.callback(git.run, "reset", "--quiet", head, "--", manifest)
        undo.callback(git.run, "update-ref", "HEAD", head)
        if listing.before is None:
            undo.callback(listing.path.unlink)
        else:
            undo.callback(files.write, listing.path, listing.before)
        files.write(listing.path, listing.after)
        with tempfile.TemporaryDirectory() as folder:
            apart = Git(git.folder, GIT_INDEX_FILE=str(Path(folder, "index")))
            apart.run("read-tree", "HEAD")
            apart.run("add", "--", manifest)
            apart.run("commit", "--message", f"List {name} as an artifact")
    git.run("reset", "--quiet", "HEAD", "--", manifest)


def _tag(git: Git, tag: str, label: Label, undo: ExitStack) -> None:
    """A killed run's tag is kept if it is right, since that run's push may yet arrive."""
    message, ref = label.model_dump_json(), f"refs/tags/{tag}"
    present = git.run("for-each-ref", "--format=%(*objectname) %(contents:subject)", ref)
    if present != f"{git.run('rev-parse', 'HEAD')} {message}":
        git.run("tag", "--force", "--annotate", "--file=-", tag, given=message.encode())
    undo.callback(git.run, "tag", "--delete", tag)


def _send(git: Git, release: Release, listing: _Listing, remote: str, branch: list[str]) -> None:
    """Commit, tag and push. Only a refusal is undone: after a kill, the remote may have the tag."""
    ref, undo = f"refs/tags/{release.tag}", ExitStack()
    try:
        _commit(git, listing, release.name, undo)
        _tag(git, release.tag, Label.model_validate(dict(release)), undo)
        git.run("push", "--atomic", "--no-follow-tags", remote, *branch, ref)
    except Interrupted:
        raise
    except CuplError as error:
        arrived = _refs_of(git, remote).get(ref)
        if not arrived or arrived != git.ask("rev-parse", "--verify", "--quiet", ref):
            undo.close()
            _mark(git, release).unlink(missing_ok=True)
            raise CuplError(f"nothing was published: {error}") from None


def _mark(git: Git, release: Release) -> Path:
    """A file that exists while this version is being published."""
    return git.folder / git.run("rev-parse", "--git-path", f"cupl/{release.tag}")


def _has_arrived(git: Git, release: Release, theirs: dict[str, str]) -> bool:
    """Whether a killed run's push went through. Any other use of the version is refused."""
    ref, under_way = f"refs/tags/{release.tag}", _mark(git, release).exists()
    here = git.ask("rev-parse", "--verify", "--quiet", ref)
    is_ours = here and str(release.digest) in git.run("cat-file", "-p", here)
    if is_ours and under_way and here == theirs.get(ref):
        return True
    taken = any(other == ref or other.startswith((f"{ref}#", f"{ref}!")) for other in theirs)
    if taken or (here and not is_ours and not under_way):
        raise CuplError(f"{release.tag} exists already, and versions never change: pick a new one")
    return False


def publish(
    path: files.AnyPath,
    version: str,
    remote: str | None = None,
    note: str | None = None,
    results: Sequence[files.AnyPath] = (),
    with_images: bool = False,
) -> Release:
    """List the bank as a DVC artifact, tag it `STEM@vX.Y.Z`, and push branch and tag together."""
    file = Path(path).parent.resolve() / Path(path).name
    name, version = checked_name(file.stem), checked_version(version)
    bank = load(path)
    match(bank, bank.class_names)
    git = Git(Path(Git(file.parent).run("rev-parse", "--show-toplevel")).resolve())
    project = dvc_repo.root_of(file.parent)
    project = project if project and project.is_relative_to(git.folder) else None
    root = project or git.folder

    tracking = dvc_repo.tracking(project, file) if project else None
    if tracking and not tracking.up_to_date:
        raise CuplError(f"{path} is out of date with stage {tracking.stage}: run `dvc repro`")
    in_cache = bool(tracking and tracking.in_cache)
    for record in [*([] if in_cache else [file]), *(tracking.records if tracking else [])]:
        if record != root / MANIFEST:
            _require_committed(git, record)
    listing = _listing(git, root, file)
    job = name if tracking and file.parent == root / "banks" else None
    scores = current_scores(bank.digest, git, root, job, results)
    label = label_of(bank, file.stat().st_size, note, scores)
    folder = None if root == git.folder else root.relative_to(git.folder).as_posix()
    release = Release(name=name, version=version, commit="", folder=folder, **dict(label))
    if not TAG.fullmatch(release.tag):
        raise CuplError(f"DVC cannot put the folder {folder!r} in a tag: rename it")

    remote, branch = _destination(git, remote)
    theirs, mark = _refs_of(git, remote), _mark(git, release)
    if not _has_arrived(git, release, theirs):
        if not with_images:
            check_no_images(git, bank, remote, theirs.values())
        if in_cache:
            dvc_repo.push(root, file)
        files.write(mark, b"")
        _send(git, release, listing, remote, branch)
    release.commit = git.run("rev-parse", f"refs/tags/{release.tag}^{{commit}}")
    mark.unlink(missing_ok=True)
    return release
