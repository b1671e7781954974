"""Images that publishing would share by accident."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from prompt_bank.bank import Bank
from prompt_bank.errors import CuplError, quoted
from prompt_bank.git import Git
from prompt_bank.names import spaced

MOST_PICTURES = 10  # A README's logo and screenshots; more in one push is taken for data.
_PICTURE = re.compile(
    r"\.(jpe?g|jpe|jfif|png|webp|bmp|gif|tiff?|p[pgb]m|jp2|avif|hei[cf]|avi|mp4|m4v|mkv|mov|webm"
    r"|mpe?g)$",
    re.I,
)
# A dataset's shards, and the thumbnails that `cupl eval` keeps for the report.
_BUNDLE = re.compile(r"\.(tar|tar\.gz|tgz|parquet)$|(^|/)details/[^/]+\.npz$", re.I)
_DATA_FOLDERS = {"data", "dataset", "datasets", "train", "test", "val"}


def _unpushed(git: Git, remote: str, known: Iterable[str]) -> set[str]:
    """The paths of what a push would send, also of files that were deleted again."""
    given = "".join(f"^{commit}\n" for commit in known).encode()
    options = ("--objects", "--ignore-missing", "--stdin", "HEAD", "--not", f"--remotes={remote}")
    objects = git.run("rev-list", *options, given=given)
    return {line.partition(" ")[2] for line in objects.split("\n")}


def _split(listing: str | None) -> set[str]:
    return set((listing or "").split("\0")) - {""}


def _reports_with_thumbnails(git: Git) -> set[str]:
    def pages_with(text: str) -> set[str]:
        found = _split(git.ask("grep", "-l", "-z", "-F", text, "HEAD", "--", "*.html"))
        return {path.removeprefix("HEAD:") for path in found}

    # The first release compressed its thumbnails, so any of its pages may hold some.
    opaque = pages_with("<title>cupl report</title>") - pages_with('id="jpegs"')
    return opaque | pages_with('"/9j/')  # How a JPEG starts in base64.


def check_no_images(git: Git, bank: Bank, remote: str, known: Iterable[str]) -> None:
    """Refuse a commit that holds a dataset. `known` are the commits that the remote has."""
    new = _unpushed(git, remote, known)
    paths = new | _split(git.run("ls-tree", "-r", "-z", "--name-only", "HEAD"))
    pictures, bundles = ({p for p in paths if kind.search(p)} for kind in (_PICTURE, _BUNDLE))
    bundles |= _reports_with_thumbnails(git)

    # A pipeline has git ignore its datasets, but a commit made before that may hold them.
    listed = "\0".join(pictures | bundles).encode()
    found = _split(git.ask("check-ignore", "--no-index", "-z", "--stdin", given=listed))
    subjects = {spaced(name) for name in (PurePosixPath(bank.dataset).name, *bank.class_names)}
    for path in pictures:
        folders = {spaced(folder) for folder in path.split("/")[:-1]}
        if folders & subjects or (path in new and folders & _DATA_FOLDERS):
            found.add(path)
    found |= bundles & new
    if len(pictures & new) > MOST_PICTURES:
        found |= pictures & new
    if found:
        raise CuplError(
            f"the tag would carry images, in {len(found):,} files such as "
            f"{quoted(sorted(found)[:3])}. Take them out of the commits (`git rm -r --cached`, "
            "`git commit --amend`) and have git ignore them, or pass --with_images to share them"
        )
