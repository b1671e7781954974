"""Banks on disk: one JSON file, a sentence a line, sealed by its digest."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from prompt_bank import files, outputs
from prompt_bank.bank import FORMAT_VERSION, Bank, BankFile
from prompt_bank.errors import CuplError, describe_invalid

_MAX_RECORDS = 3_000_000
_compact = json.JSONEncoder(ensure_ascii=False).encode


def schema() -> dict[str, Any]:
    """The format's JSON Schema, as shipped in `bank.schema.json`."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | BankFile.model_json_schema()


def dumps(bank: Bank) -> str:
    body = bank.model_dump(exclude_defaults=True)
    classes = body.pop("classes")
    if bank.hierarchy:
        body["hierarchy"] = bank.hierarchy.model_dump()
    head = {"format_version": bank.format_version, "digest": bank.digest} | body
    blocks = [
        f'  {{"name": {_compact(entry["name"])}, "sentences": [\n'
        + ",\n".join(f"   {_compact(sentence)}" for sentence in entry["sentences"])
        + "\n  ]"
        + (f', "vectors": {_compact(entry["vectors"])}}}' if "vectors" in entry else "}")
        for entry in classes
    ]
    opening = json.dumps(head, indent=1, ensure_ascii=False).removesuffix("\n}")
    return opening + ',\n "classes": [\n' + ",\n".join(blocks) + "\n ]\n}\n"


def _check_counts(text: str, name: object) -> None:
    if text.count("{") > _MAX_RECORDS:
        raise CuplError(f"{name} holds more than the limit of {_MAX_RECORDS:,} sentences")
    files.check_json_size(text, name)


def _parse(text: str, name: object) -> tuple[Bank, bool]:
    """The bank, and whether its seal is intact."""
    _check_counts(text, name)
    try:
        stored = BankFile.model_validate_json(text, strict=True)
    except ValidationError as error:
        version = re.search(r'"format_version"\s*:\s*(\d{1,9})', text)
        if version and int(version[1]) > FORMAT_VERSION:
            cause = f"has format version {version[1]}, newer than this release reads: upgrade cupl"
        elif not version and error.errors()[0]["type"] != "json_invalid":
            cause = "is not a bank: it has no format_version (`cupl import` reads other formats)"
        else:
            cause = f"is not a valid bank: {describe_invalid(error)}"
        raise CuplError(f"{name} {cause}") from None
    bank = Bank.model_construct(**{field: getattr(stored, field) for field in Bank.model_fields})
    return bank, bank.digest == stored.sealed_digest


def loads(text: str, name: object = "the text") -> Bank:
    bank, intact = _parse(text, name)
    if not intact:
        raise CuplError(
            f"{name} does not match its digest: it was edited or damaged. "
            "If the edit is yours, run `cupl seal` on it"
        )
    return bank


def load(path: files.AnyPath) -> Bank:
    """Read a bank, checking its format and its digest."""
    return loads(files.read_text(path), path)


def objection(wanted: Callable[[Bank, Path], bool] = lambda *_: True) -> outputs.Objection:
    """A bank may be replaced if cupl could make it again, and if it is a `wanted` one."""

    def check(path: Path) -> str | None:
        try:
            bank, intact = _parse(files.read_text(path), path)
        except CuplError:
            return "exists and is not a readable bank"
        if not intact or bank.provenance.edited:
            return "was edited by hand"
        return None if wanted(bank, path) else f"holds another bank ({_origin(bank)})"

    return check


def _origin(bank: Bank) -> str:
    return ", ".join(filter(None, [bank.name, bank.dataset, bank.provenance.recipe]))


def maker(bank: Bank) -> str | None:
    """The command that wrote a bank."""
    origin = bank.provenance
    recipe = (origin.recipe or "").partition(":")[0]
    if origin.parent and origin.settings.get("linted") == origin.parent:
        return "lint"
    if recipe in ("refine", "merge"):
        return recipe
    if origin.parent:  # The first release's `lint --fix` left no mark but this.
        return "lint"
    return "import" if recipe == "import" else "generate" if recipe else None


def has_alike_classes(bank: Bank, class_names: Iterable[str]) -> bool:
    ours, theirs = set(class_names), set(bank.class_names)
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def earlier_output(
    command: str,
    dataset: str,
    class_names: list[str],
    source: str | None = None,
    digest: str | None = None,
) -> outputs.Objection:
    """Accepts what `command` wrote to that very path before, on the same subject.

    That is much the same classes, or the same `dataset` (and `source`, if one is given).
    A bank that has the `digest` of the one to be written is accepted whatever wrote it.
    """

    def wanted(bank: Bank, path: Path) -> bool:
        same_subject = bank.dataset == dataset and source in (None, bank.provenance.source)
        related = same_subject or has_alike_classes(bank, class_names)
        ours = (maker(bank) == command and related) or (digest and digest == bank.digest)
        return bank.name == path.stem and bool(ours)

    return objection(wanted)


def save(bank: Bank, path: files.AnyPath, force: bool = False) -> None:
    """Write a bank atomically. Only `force` replaces a hand-edited bank or another kind of file."""
    outputs.claim({path: objection()}, force=force)
    text = dumps(bank)
    content = text.encode()
    files.check_size(len(content), f"the bank for {path}")
    _check_counts(text, f"the bank for {path}")  # Write nothing that cannot be read again.
    files.write(path, content)


def seal(path: files.AnyPath) -> Bank:
    """Accept a hand edit: check the file, mark it as edited and give it its new digest."""
    bank, intact = _parse(files.read_text(path), path)
    if not intact:
        bank.provenance.edited = True
        save(bank, path, force=True)
    return bank
