"""`cupl publish`: every check first, then one atomic push.

Each step can be repeated, so the same command finishes what a killed one began.
"""

import io
import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from prompt_bank import dvc_repo, files, scores
from prompt_bank.bank import Bank
from prompt_bank.errors import CuplError, quoted
from prompt_bank.git import Git, literal
from prompt_bank.matching import match
from prompt_bank.privacy import public_model, public_name
from prompt_bank.registry.release import TAG, Label, Release, checked_name, checked_version
from prompt_bank.store import load

_MEDIA = re.compile(
    r"\.(jpe?g|jpe|jfif|png|webp|bmp|gif|tiff?|p[pgb]m|jp2|avif|hei[cf]|avi|mp4|m4v|mkv|mov|webm"
    r"|mpe?g|tar|parquet)$",
    re.I,
)


def _is_committed(git: Git, path: Path) -> bool:
    name = path.relative_to(git.folder).as_posix()
    on_disk = git.run("hash-object", "--", name) if path.exists() else None
    return on_disk == git.ask("rev-parse", "--verify", "--quiet", f"HEAD:{name}")


def _require_committed(git: Git, path: Path) -> None:
    if not _is_committed(git, path):
        name = path.relative_to(git.folder).as_posix()
        raise CuplError(f"{name} is not committed: commit it, then publish")


def _with_artifact(committed: bytes, name: str, path: str) -> bytes | None:
    """dvc.yaml with the bank under `artifacts:`, or None if it is listed already."""
    from ruamel.yaml import YAML

    text = files.decode(committed, "dvc.yaml")
    if not isinstance(files.parse_yaml(text, "dvc.yaml") or {}, dict):
        raise CuplError("dvc.yaml is not a YAML mapping")
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width, yaml.preserve_quotes = 4096, True
    content = yaml.load(text) or {}
    content["artifacts"] = content.get("artifacts") or {}
    if listed := content["artifacts"].get(name):
        if listed.get("path") != path:
            raise CuplError(f"dvc.yaml already lists {name!r} as {listed.get('path')}")
        return None
    content["artifacts"][name] = {"path": path, "type": "prompt-bank"}
    written = io.BytesIO()
    yaml.dump(content, written)
    return written.getvalue()


def _destination(git: Git, remote: str | None) -> tuple[str, list[str]]:
    """The remote, and where the branch goes. From a detached HEAD, only the tag is pushed."""
    branch = git.ask("symbolic-ref", "--short", "HEAD")
    tracked = branch and git.ask("config", f"branch.{branch}.remote")
    remote = remote or (tracked != "." and tracked) or "origin"
    if remote.startswith("-") or remote not in git.run("remote").split():
        raise CuplError(f"there is no git remote {remote!r} to publish to: `git remote add` one")
    upstream = remote == tracked and git.ask("config", f"branch.{branch}.merge")
    return remote, [f"HEAD:{upstream or f'refs/heads/{branch}'}"] if branch else []


def _check_no_images(git: Git, remote: str) -> None:
    """A pipeline has git ignore its datasets, but a commit made before that may hold them."""
    objects = git.run("rev-list", "--objects", "HEAD", "--not", f"--remotes={remote}")
    paths = [line.partition(" ")[2] for line in objects.split("\n") if _MEDIA.search(line)]
    listed = "\0".join(paths).encode()
    if found := paths and git.ask("check-ignore", "--no-index", "-z", "--stdin", given=listed):
        images = found.strip("\0").split("\0")
        raise CuplError(
            f"the commits to push hold {len(images):,} images that git should ignore, such as "
            f"{quoted(images[:3])}. Take them out of those commits, or pass --with_images"
        )


def _current_scores(
    bank: Bank, file: Path, root: Path, results: Sequence[files.AnyPath]
) -> list[scores.Score]:
    found = scores.of_pipeline(root, file.stem) if file.parent == root / "banks" else []
    if any(score.bank_digest != bank.digest for score in found):
        raise CuplError(f"{file.name} is out of date with its scores: run `dvc repro`, and commit")
    for folder in results or [root / "results"]:
        there = scores.in_results(Path(folder).glob("*.json"), file.stem)
        current = [score for score in there if score.bank_digest == bank.digest]
        if results and not current:
            raise CuplError(f"{folder} has no score of {file.name} as it is now: run `cupl eval`")
        found += current
    unique = {score.model_dump_json(): score for score in found}
    return sorted(unique.values(), key=lambda s: (s.dataset, s.split, s.model, len(s.prompts)))


def _commit_listing(git: Git, manifest: Path, listing: bytes, name: str) -> None:
    """Through an index of its own: a kill during the user's hooks then leaves git unlocked."""
    files.write(manifest, listing)
    with tempfile.TemporaryDirectory() as folder:
        apart = Git(git.folder, GIT_INDEX_FILE=str(Path(folder, "index")))
        apart.run("read-tree", "HEAD")
        apart.run("add", "--", literal(manifest))
        apart.run("commit", "--message", f"List {name} as an artifact")


def _on_remote(git: Git, remote: str, tag: str) -> str:
    return git.run("ls-remote", "--refs", remote, tag).partition("\t")[0]


def _restore(git: Git, head: str, manifest: Path, content: bytes | None) -> None:
    git.run("reset", "--soft", head)
    if content is None:
        manifest.unlink(missing_ok=True)
    else:
        files.write(manifest, content)
    git.run("reset", "--quiet", head, "--", literal(manifest))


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
    manifest = root / "dvc.yaml"

    tracking = project and dvc_repo.tracking(project, file)
    if tracking and not tracking.up_to_date:
        raise CuplError(f"{path} is out of date with stage {tracking.stage}: run `dvc repro`")
    in_cache = bool(tracking and tracking.in_cache)
    for record in [*([] if in_cache else [file]), *(tracking.records if tracking else [])]:
        if record != manifest:
            _require_committed(git, record)
    head = git.run("rev-parse", "HEAD")
    blob = f"HEAD:{manifest.relative_to(git.folder).as_posix()}"
    committed = None if git.ask("cat-file", "-e", blob) is None else git.output("show", blob)
    listing = _with_artifact(committed or b"", name, file.relative_to(root).as_posix())
    before = manifest.read_bytes() if manifest.exists() else None
    if listing and before == listing:  # A killed run got this far.
        before = committed
    else:
        _require_committed(git, manifest)

    label = Label(
        digest=bank.digest,
        dataset=public_name(bank.dataset),
        recipe=bank.provenance.recipe,
        llm=bank.provenance.llm and public_model(bank.provenance.llm),
        classes=len(bank.classes),
        sentences=bank.sentence_count,
        size=file.stat().st_size,
        note=note,
        scores=_current_scores(bank, file, root, results),
    )
    folder = None if root == git.folder else root.relative_to(git.folder).as_posix()
    release = Release(name=name, version=version, commit=head, folder=folder, **dict(label))
    if not TAG.fullmatch(release.tag):
        raise CuplError(f"DVC cannot put the folder {folder!r} in a tag: rename it")
    remote, branch = _destination(git, remote)
    tag = f"refs/tags/{release.tag}"
    under_way = git.folder / git.run("rev-parse", "--git-path", f"cupl/{release.tag}")
    here, there = git.ask("rev-parse", "--verify", "--quiet", tag), _on_remote(git, remote, tag)
    is_ours = here and bank.digest in git.run("cat-file", "-p", here)
    if there and here == there and is_ours and under_way.exists():
        under_way.unlink()
        return release.model_copy(update={"commit": git.run("rev-parse", f"{tag}^{{commit}}")})
    if there or (here and not is_ours and not under_way.exists()):
        raise CuplError(f"{release.tag} exists already, and versions never change: pick a new one")
    if not with_images:
        _check_no_images(git, remote)
    if in_cache:
        dvc_repo.push(root, file)

    files.write(under_way, b"")
    undo = ExitStack()  # Only for a refusal: after an interrupt, the remote may have the tag.
    undo.callback(under_way.unlink)
    try:
        if listing:
            undo.callback(_restore, git, head, manifest, before)
            _commit_listing(git, manifest, listing, name)
        git.run("reset", "--quiet", "HEAD", "--", literal(manifest))
        release.commit = git.run("rev-parse", "HEAD")
        message = label.model_dump_json().encode()
        git.run("tag", "--force", "--annotate", "--file=-", release.tag, given=message)
        undo.callback(git.run, "tag", "--delete", release.tag)
        git.run("push", "--atomic", "--no-follow-tags", remote, *branch, tag)
    except CuplError as error:
        if _on_remote(git, remote, tag) != git.ask("rev-parse", "--verify", "--quiet", tag):
            undo.close()
            raise CuplError(f"nothing was published: {error}") from None
    under_way.unlink()
    return release
