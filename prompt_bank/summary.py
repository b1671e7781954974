"""A bank at a glance."""

from typing import Any

from prompt_bank.bank import Bank, Group


def provenance_of(bank: Bank) -> dict[str, Any]:
    """The provenance as people read it: without blanks and image fingerprints."""
    return bank.provenance.model_dump(exclude_defaults=True, exclude={"images": {"fingerprints"}})


def summarise(bank: Bank) -> dict[str, Any]:
    sizes = [len(entry.sentences) for entry in bank.classes]
    weighted = any(s.weight != 1 for entry in bank.classes for s in entry.sentences)
    summary: dict[str, Any] = {
        "name": bank.name,
        "dataset": bank.dataset,
        "digest": bank.digest,
        "kind": "hierarchical" if bank.hierarchy else "weighted" if weighted else "flat",
        "classes": len(sizes),
        "sentences": sum(sizes),
        "sentences_per_class": {"min": min(sizes), "max": max(sizes)},
    }
    if bank.hierarchy:
        summary["hierarchy"] = bank.hierarchy.model_dump()
        summary["levels"] = max(len(entry.levels()) for entry in bank.classes)
    return summary | {
        "provenance": provenance_of(bank),
        "tree": [group.model_dump(exclude_none=True) for group in bank.tree],
    }


def outline(tree: list[Group]) -> list[str]:
    """The tree as indented lines; its groups are stored parent first."""
    return [
        "  " * (group.depth - 1)
        + "- "
        + ", ".join(group.classes)
        + (f": {group.summary}" if group.summary else "")
        for group in tree
    ]
