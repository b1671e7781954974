"""One bank from several: a later bank's classes replace an earlier one's."""

from collections.abc import Sequence

from pydantic import JsonValue

from prompt_bank.bank import Bank, Group, Provenance
from prompt_bank.errors import CuplError
from prompt_bank.matching import classes_of, positions
from prompt_bank.privacy import public_model

_KEPT_SETTINGS = {"templates", "language"}


def _check_mergeable(bank: Bank, first: Bank) -> None:
    if bank.fitted_to:
        raise CuplError(
            f"{bank.name} is fitted, so its classes only make sense together: "
            "merge its parent, and refine the result"
        )
    if bank.hierarchy != first.hierarchy:
        raise CuplError(
            f"{first.name} and {bank.name} are scored by different rules, so their classes' scores "
            "cannot be compared: merge flat banks, or hierarchies with one lambda and tau"
        )


def _without(tree: list[Group], names: set[str]) -> list[Group]:
    groups = ((group, [name for name in group.classes if name not in names]) for group in tree)
    return [group.model_copy(update={"classes": kept}) for group, kept in groups if kept]


def _joined(banks: Sequence[Bank], field: str) -> str | None:
    values = filter(None, (getattr(bank.provenance, field) for bank in banks))
    return ", ".join(dict.fromkeys(map(public_model, values))) or None


def merge(banks: Sequence[Bank], name: str) -> Bank:
    """A replaced class keeps its place and spelling; a new one goes to the end."""
    first = banks[0]
    classes, names, tree = list(first.classes), classes_of(first), first.tree
    replaced: list[JsonValue] = []
    added: list[JsonValue] = []
    for bank in banks:
        _check_mergeable(bank, first)
    for bank in banks[1:]:
        theirs, taken = classes_of(bank), set[int]()
        for entry, own, places in zip(bank.classes, theirs, positions(theirs, names), strict=True):
            if len(places) > 1 or taken.intersection(places):
                raise CuplError(
                    f"{entry.name!r} is twice in one bank and once in another: "
                    "which is to replace which? Give the two their own names"
                )
            if not any(sentence.text.strip() for sentence in entry.counted()):
                raise CuplError(f"{bank.name} has no sentence for {entry.name!r}")
            taken.update(places)
            if places:
                classes[places[0]] = entry.model_copy(update={"name": classes[places[0]].name})
                replaced.append(classes[places[0]].name)
            else:
                classes.append(entry)
                names.append(own)
                added.append(entry.name)
        tree = _without(tree, {classes[place].name for place in taken}) + bank.tree

    kept = first.provenance.settings
    settings = {key: value for key, value in kept.items() if key in _KEPT_SETTINGS}
    settings |= {"merged": [bank.digest for bank in banks], "replaced": replaced, "added": added}
    if ids := {entry.wordnet_id: entry.name for entry in names if entry.wordnet_id}:
        settings["wordnet_ids"] = {**ids}
    origin = Provenance(
        recipe="merge",
        parent=first.digest,
        settings=settings,
        llm=_joined(banks, "llm"),
        source=_joined(banks, "source"),
        licence=_joined(banks, "licence"),
    )
    update = {"name": name, "classes": classes, "tree": tree, "provenance": origin}
    return first.model_copy(update=update)
