"""One bank from several: a later bank's classes replace an earlier one's."""

from collections.abc import Sequence

from pydantic import JsonValue

from prompt_bank.bank import Bank, Provenance
from prompt_bank.errors import CuplError
from prompt_bank.matching import classes_of, positions


def _check_mergeable(bank: Bank, first: Bank) -> None:
    if bank.fitted_to:
        raise CuplError(
            f"{bank.name} is fitted, so its classes only make sense together: "
            "merge its parent, and refine the result"
        )
    if bank.hierarchy != first.hierarchy:
        raise CuplError(f"{first.name} and {bank.name} are scored by different rules")


def merge(banks: Sequence[Bank], name: str) -> Bank:
    """A replaced class keeps its place and spelling; a new one goes to the end."""
    first = banks[0]
    classes, names = list(first.classes), classes_of(first)
    replaced: list[JsonValue] = []
    added: list[JsonValue] = []
    for bank in banks:
        _check_mergeable(bank, first)
    for bank in banks[1:]:
        theirs = classes_of(bank)
        for entry, own, places in zip(bank.classes, theirs, positions(theirs, names), strict=True):
            if len(places) > 1:
                raise CuplError(f"{first.name} has {entry.name!r} twice: which is to be replaced?")
            if places:
                classes[places[0]] = entry.model_copy(update={"name": classes[places[0]].name})
            else:
                classes, names = [*classes, entry], [*names, own]
            (replaced if places else added).append(entry.name)

    def joined(field: str) -> str | None:
        values = (getattr(bank.provenance, field) for bank in banks)
        return ", ".join(dict.fromkeys(filter(None, values))) or None

    settings = {
        k: v for k, v in first.provenance.settings.items() if k in ("templates", "language")
    }
    settings |= {"merged": [bank.digest for bank in banks], "replaced": replaced, "added": added}
    if ids := {entry.wordnet_id: entry.name for entry in names if entry.wordnet_id}:
        settings["wordnet_ids"] = dict(ids)
    origin = Provenance(
        recipe="merge",
        parent=first.digest,
        settings=settings,
        llm=joined("llm"),
        source=joined("source"),
        licence=joined("licence"),
    )
    return first.model_copy(update={"name": name, "classes": classes, "provenance": origin})
