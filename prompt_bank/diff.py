"""What changed between two banks."""

import base64
import math
import struct
from collections import Counter
from typing import Any

from prompt_bank.bank import Bank, BankClass
from prompt_bank.summary import fits_of, models_of, provenance_of

_Classes = dict[tuple[str, int], BankClass]  # By name, and by which of the namesakes it is.


def _by_name(bank: Bank) -> _Classes:
    seen, entries = Counter[str](), {}
    for entry in bank.classes:
        entries[entry.name, seen[entry.name]] = entry
        seen[entry.name] += 1
    return entries


def flattened(value: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings as one mapping with dotted keys."""
    flat: dict[str, Any] = {}
    for key, item in value.items():
        flat |= flattened(item, f"{prefix}{key}.") if type(item) is dict else {prefix + key: item}
    return flat


def _settings(bank: Bank) -> dict[str, Any]:
    head = bank.model_dump(include={"name", "dataset", "hierarchy", "tree"})
    return flattened(head | {"fits": fits_of(bank)} | provenance_of(bank))


def _class_changes(old: BankClass, new: BankClass) -> dict[str, Any] | None:
    before, after = ([(s.text, s.level, s.weight) for s in e.sentences] for e in (old, new))
    if before == after:
        return None
    gone: dict[str, list[tuple[int, float]]] = {}
    for text, level, weight in (Counter(before) - Counter(after)).elements():
        gone.setdefault(text, []).append((level, weight))
    added, changed = [], []
    for text, level, weight in (Counter(after) - Counter(before)).elements():
        if gone.get(text):
            was = gone[text].pop()
            changed.append({"text": text, "level": [was[0], level], "weight": [was[1], weight]})
        else:
            added.append(text)
    removed = [text for text, copies in gone.items() for _ in copies]
    return {"class": new.name, "added": added, "removed": removed, "changed": changed}


def _angle(first: str, second: str) -> float:
    packed = map(base64.b64decode, (first, second))
    a, b = ([value for (value,) in struct.iter_unpack("<e", data)] for data in packed)
    cosine = sum(map(float.__mul__, a, b)) / (math.hypot(*a) * math.hypot(*b) or 1)
    return round(math.degrees(math.acos(max(-1, min(1, cosine)))), 2)


def _moved_vectors(old: Bank, new: Bank) -> list[dict[str, Any]]:
    """How far each class's vector turned, for the models that both banks were fitted to."""
    before = _by_name(old)
    return [
        {"class": key[0], "model": fit.model, "degrees": _angle(was, entry.vectors[n])}
        for n, fit in enumerate(new.fits)
        for m, other in enumerate(old.fits)
        if (other.weights, other.width) == (fit.weights, fit.width)
        for key, entry in _by_name(new).items()
        if key in before and (was := before[key].vectors[m]) != entry.vectors[n]
    ]


def diff(old: Bank, new: Bank) -> dict[str, Any]:
    """Changes in classes, sentences and settings. A class listed with no change was reordered."""
    before, after = _by_name(old), _by_name(new)
    shared = [key for key in after if key in before]
    was, now = _settings(old), _settings(new)
    sentences = [c for key in shared if (c := _class_changes(before[key], after[key]))]
    changes = {
        "same_digest": not sentences and list(before) == list(after) and old.digest == new.digest,
        "classes_added": [name for name, copy in after if (name, copy) not in before],
        "classes_removed": [name for name, copy in before if (name, copy) not in after],
        "classes_reordered": shared != [key for key in before if key in after],
        "sentences": sentences,
        "vectors": _moved_vectors(old, new),
        "settings": {k: [was.get(k), now.get(k)] for k in was | now if was.get(k) != now.get(k)},
    }
    return {"summary": _summary(old, new, changes)} | changes


def _summary(old: Bank, new: Bank, changes: dict[str, Any]) -> dict[str, Any]:
    """Counts. The sentences of a class that was added or removed count with it."""
    per_class, turns = changes["sentences"], [moved["degrees"] for moved in changes["vectors"]]
    before, after = _by_name(old), _by_name(new)

    def count(kind: str, having: _Classes, lacking: _Classes) -> int:
        whole = sum(len(entry.sentences) for key, entry in having.items() if key not in lacking)
        return whole + sum(len(entry[kind]) for entry in per_class)

    changed = {entry["class"] for entry in (*per_class, *changes["vectors"])}
    return {
        "classes": [len(old.classes), len(new.classes)],
        "classes_added": len(changes["classes_added"]),
        "classes_removed": len(changes["classes_removed"]),
        "classes_changed": len(changed),
        "sentences": [old.sentence_count, new.sentence_count],
        "sentences_added": count("added", after, before),
        "sentences_removed": count("removed", before, after),
        "sentences_changed": sum(len(entry["changed"]) for entry in per_class),
        "fitted_to": [models_of(old), models_of(new)],
        "vectors_moved": len(turns),
        "mean_degrees": round(sum(turns) / len(turns), 2) if turns else 0,
    }
