"""`cupl pull`: a published bank on disk, pinned in `cupl.lock` so that a moved tag shows."""

from pathlib import Path

from pydantic import RootModel

from prompt_bank import files, outputs, store
from prompt_bank.bank import Record
from prompt_bank.errors import CuplError
from prompt_bank.privacy import without_credentials
from prompt_bank.registry.release import Release
from prompt_bank.registry.remote import opened

LOCK_FILE = "cupl.lock"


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


def was_pulled(path: Path) -> bool:
    """Its publisher may have edited it by hand, but it can be fetched again."""
    try:
        digest = store.load(path).digest
    except CuplError:
        return False
    return any(pin.digest == digest for _, pin in pins_beside(path))


def pull(repo: str, name: str, output: files.AnyPath, force: bool = False) -> Release:
    """Fetch `NAME` or `NAME@vX.Y.Z` byte for byte, and pin it in `cupl.lock` beside `output`."""
    lock_path = Path(output).parent / LOCK_FILE
    if Path(output).name == LOCK_FILE:
        raise CuplError(f"{LOCK_FILE} is where pulls are pinned: give the bank another name")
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

    def objection(path: Path) -> str | None:
        ours = was_pulled(path) or path.stat().st_size == len(data) and path.read_bytes() == data
        return None if ours else store.objection(lambda *_: False)(path)

    with files.updating(lock_path):
        outputs.claim({output: objection}, force=force)
        lock = _read_lock(output)
        pins = lock.root.setdefault(without_credentials(repo).rstrip("/"), {})
        pins[release.tag] = Pin(commit=release.commit, digest=bank.digest)
        # The pin first: after a kill, the retry then knows either bank as a pulled one.
        files.write_json(lock_path, lock.model_dump())
        files.write(output, data)
    return release
