"""`cupl pull`: a published bank on disk, pinned in `cupl.lock` so that a moved tag shows."""

import re
from pathlib import Path

from pydantic import RootModel

from prompt_bank import files, outputs, store
from prompt_bank.bank import Bank, Record
from prompt_bank.errors import CuplError
from prompt_bank.privacy import without_credentials
from prompt_bank.registry.release import Release
from prompt_bank.registry.remote import opened

LOCK_FILE = "cupl.lock"
_KEEP = store.objection(lambda *_: False)  # Objects to any file, and says what it is.


class Pin(Record):
    commit: str
    digest: str


_Lock = RootModel[dict[str, dict[str, Pin]]]


def _read_lock(output: files.AnyPath) -> _Lock:
    path = Path(output).parent / LOCK_FILE
    return files.validated(_Lock, files.read_json(path) if path.exists() else {}, path)


def _plain(address: str) -> str:
    """One repository can be spelled in many ways."""
    address = without_credentials(address).rstrip("/").removeprefix("file://")
    return (str(Path(address).resolve()) if ":" not in address else address).removesuffix(".git")


def pins_beside(output: files.AnyPath, repo: str | None = None) -> list[tuple[str, Pin]]:
    """The tags that were pulled into a bank's folder, from any repository or from one."""
    return [
        pinned
        for address, pins in _read_lock(output).root.items()
        if repo is None or _plain(address) == _plain(repo)
        for pinned in pins.items()
    ]


def _pulled_as(path: Path, bank: Bank) -> list[str]:
    return [tag for tag, pin in pins_beside(path) if pin.digest == bank.digest]


def _bank_at(path: Path) -> Bank | None:
    try:
        return store.load(path)
    except CuplError:
        return None


def was_pulled(path: Path) -> bool:
    """Its publisher may have edited it by hand, but it can be fetched again."""
    bank = _bank_at(path)
    return bool(bank and _pulled_as(path, bank))


def _earlier_pull(release: Release, bank: Bank, data: bytes) -> outputs.Objection:
    """Accepts these very bytes, or a pulled bank of this name or on much the same classes."""

    def check(path: Path) -> str | None:
        present = _bank_at(path)
        if present and (tags := _pulled_as(path, present)):
            same_name = release.tag.partition("@")[0] in {tag.partition("@")[0] for tag in tags}
            related = same_name or store.has_alike_classes(present, bank.class_names)
            return None if related else f"holds another bank ({tags[-1]})"
        return None if present and path.read_bytes() == data else _KEEP(path)

    return check


def pull(repo: str, name: str, output: files.AnyPath, force: bool = False) -> Release:
    """Fetch `NAME` or `NAME@vX.Y.Z` byte for byte, and pin it in `cupl.lock` beside `output`."""
    lock_path = Path(output).parent / LOCK_FILE
    if Path(output).name.lower() == LOCK_FILE:
        raise CuplError(f"{LOCK_FILE} is where pulls are pinned: give the bank another name")
    # Which bank may be replaced is known only once this one is here.
    outputs.claim({output: lambda path: None if _bank_at(path) else _KEEP(path)}, force=force)
    with opened(repo) as remote:
        release = remote.choose(name)
        known = [pin for tag, pin in pins_beside(output, repo) if tag == release.tag]
        if moved := next((pin for pin in known if pin.commit != release.commit), None):
            raise CuplError(
                f"the tag {release.tag} has moved from commit {moved.commit[:12]} to "
                f"{release.commit[:12]}. To accept that, remove its entry from {lock_path}"
            )
        release.digest = known[0].digest if known else release.digest
        bank, data = remote.read(release)
    release.digest = bank.digest

    with files.updating(lock_path):
        outputs.claim({output: _earlier_pull(release, bank, data)}, force=force)
        lock = _read_lock(output)
        pins = lock.root.setdefault(without_credentials(repo).rstrip("/"), {})
        pins[release.tag] = Pin(commit=release.commit, digest=release.digest)
        # The pin first: after a kill, the retry then knows either bank as a pulled one.
        files.write_json(lock_path, lock.model_dump())
        files.write(output, data)
    return release


def newer_version(repo: str, name: str, path: files.AnyPath) -> Release | None:
    """What an unpinned `name` stands for today, if that is not the bank pulled to `path`."""
    if re.search(r"@v?\d", name):
        return None
    with opened(repo) as remote:
        newest = remote.choose(name)
    pinned = dict(pins_beside(path, repo)).get(newest.tag)
    bank = _bank_at(Path(path))
    if pinned and not (bank and _pulled_as(Path(path), bank)):  # Pulled, and edited since.
        return None
    return None if bank and bank.digest == (pinned or newest).digest else newest
