"""A bank at a glance."""

from typing import Any

from prompt_bank import privacy
from prompt_bank.bank import Bank, Group


def provenance_of(bank: Bank) -> dict[str, Any]:
    """The provenance as people read it: without blanks, paths, fingerprints and long lists."""
    packed = {"fingerprints"}
    hidden = {"images": packed, "labelled": packed, "settings": {"wordnet_ids"}}
    origin = bank.provenance.model_dump(exclude_defaults=True, exclude=hidden)
    return privacy.public_provenance(origin)


def _kind(bank: Bank) -> str:
    if bank.fits or bank.hierarchy:
        return "fitted" if bank.fits else "hierarchical"
    weighted = any(s.weight != 1 for entry in bank.classes for s in entry.sentences)
    return "weighted" if weighted else "flat"


def models_of(bank: Bank) -> list[str]:
    """The models that it is fitted to, by name."""
    return [_model_name(fit.get("model", ""), fit.get("pretrained", "")) for fit in bank.fitted_to]


def _model_name(model: str, pretrained: str) -> str:
    return f"{privacy.public_model(model)} {privacy.public_name(pretrained)}".strip()


def fits_of(bank: Bank) -> dict[str, Any]:
    return {
        _model_name(fit.model, fit.pretrained): {
            "weights": fit.weights,
            "width": fit.width,
            "temperature": round(1 / fit.scale, 5),
            "unknown_by": "its images" if fit.familiar else "unrelated names",
        }
        for fit in bank.fits
    }


def summarise(bank: Bank) -> dict[str, Any]:
    sizes = [len(entry.sentences) for entry in bank.classes]
    summary: dict[str, Any] = {
        "name": bank.name,
        "dataset": bank.dataset,
        "digest": bank.digest,
        "kind": _kind(bank),
        "classes": len(sizes),
        "sentences": sum(sizes),
        "sentences_per_class": {"min": min(sizes), "max": max(sizes)},
    }
    if bank.fits:
        summary["fits"] = fits_of(bank)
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
