"""Publishing: every check first, then one atomic push that is undone here if it fails."""

import io
from contextlib import ExitStack
from pathlib import Path

from prompt_bank import dvc_repo, files, git
from prompt_bank.errors import CuplError
from prompt_bank.matching import match
from prompt_bank.registry.release import TAG, Label, Release, checked_name, checked_version
from prompt_bank.store import load


def _require_committed(top: Path, path: Path, may_be_absent: bool = False) -> None:
    name = path.relative_to(top).as_posix()
    if may_be_absent and not path.exists():
        return
    if not git.run(top, "ls-files", "--", name) or git.run(
        top, "status", "--porcelain", "--", name
    ):
        raise CuplError(f"{name} is not committed: commit it, then publish")


def _with_artifact(manifest: Path, name: str, path: str) -> bytes | None:
    """dvc.yaml with the bank under `artifacts:`, or None if it is listed already."""
    from ruamel.yaml import YAML

    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width, yaml.preserve_quotes = 4096, True
    content = (yaml.load(files.read_text(manifest)) if manifest.exists() else None) or {}
    content["artifacts"] = content.get("artifacts") or {}
    if listed := content["artifacts"].get(name):
        if listed.get("path") != path:
            raise CuplError(f"{manifest} already lists {name!r} as {listed.get('path')}")
        return None
    content["artifacts"][name] = {"path": path, "type": "prompt-bank"}
    text = io.BytesIO()
    yaml.dump(content, text)
    return text.getvalue()


def _destination(top: Path, remote: str | None) -> tuple[str, str]:
    branch = git.ask(top, "symbolic-ref", "--short", "HEAD")
    if not branch:
        raise CuplError("HEAD is detached: switch to a branch, then publish")
    tracked = git.ask(top, "config", f"branch.{branch}.remote")
    remote = remote or tracked or "origin"
    if remote.startswith("-") or remote not in git.run(top, "remote").split():
        raise CuplError(f"there is no git remote {remote!r} to publish to: `git remote add` one")
    return remote, f"refs/heads/{branch}"


def publish(path: files.AnyPath, version: str, remote: str | None = None) -> Release:
    """List the bank as a DVC artifact, tag it `STEM@vX.Y.Z`, and push branch and tag together."""
    file = Path(path).parent.resolve() / Path(path).name
    name, version = checked_name(file.stem), checked_version(version)
    bank = load(path)
    match(bank, bank.class_names)
    top = Path(git.run(file.parent, "rev-parse", "--show-toplevel")).resolve()
    root = dvc_repo.root_of(file.parent)
    if not root or not root.is_relative_to(top):
        raise CuplError(f"{path} is not in a DVC project: run `cupl init` or `dvc init` first")
    manifest = root / "dvc.yaml"

    tracking = dvc_repo.tracking(root, file)
    if tracking and not tracking.up_to_date:
        raise CuplError(f"{path} is out of date with stage {tracking.stage}: run `dvc repro`")
    in_cache = bool(tracking and tracking.in_cache)
    for record in [*([] if in_cache else [file]), *(tracking.records if tracking else [])]:
        _require_committed(top, record)
    _require_committed(top, manifest, may_be_absent=True)

    label = Label(
        digest=bank.digest,
        dataset=bank.dataset,
        recipe=bank.provenance.recipe,
        llm=bank.provenance.llm,
        classes=len(bank.classes),
        sentences=bank.sentence_count,
        size=file.stat().st_size,
    )
    folder = None if root == top else root.relative_to(top).as_posix()
    head = git.run(top, "rev-parse", "HEAD")
    release = Release(name=name, version=version, commit=head, folder=folder, **dict(label))
    if not TAG.fullmatch(release.tag):
        raise CuplError(f"DVC cannot put the folder {folder!r} in a tag: rename it")
    remote, branch = _destination(top, remote)
    tag = f"refs/tags/{release.tag}"
    if git.ask(top, "show-ref", "--verify", tag) or git.run(top, "ls-remote", remote, tag):
        raise CuplError(f"{release.tag} exists already, and versions never change: pick a new one")
    listing = _with_artifact(manifest, name, file.relative_to(root).as_posix())
    if in_cache:
        dvc_repo.push(root, file)

    with ExitStack() as undo:
        if listing:
            if manifest.exists():
                undo.callback(files.write, manifest, manifest.read_bytes())
            else:
                undo.callback(manifest.unlink)
            files.write(manifest, listing)
            undo.callback(git.run, top, "reset", "--quiet", head, "--", manifest)
            git.run(top, "add", "--", manifest)
            git.run(top, "commit", "--message", f"List {name} as an artifact", "--", manifest)
            undo.callback(git.run, top, "reset", "--soft", head)
            release.commit = git.run(top, "rev-parse", "HEAD")
        git.run(top, "tag", "--annotate", "--message", label.model_dump_json(), release.tag)
        undo.callback(git.run, top, "tag", "--delete", release.tag)
        try:
            git.run(top, "push", "--atomic", "--no-follow-tags", remote, branch, tag)
        except CuplError as error:
            raise CuplError(f"nothing was published: {error}") from None
        undo.pop_all()
    return release
