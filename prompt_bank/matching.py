"""A bank meets a dataset by class name, never by position."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from prompt_bank.bank import Bank, BankClass
from prompt_bank.errors import CuplError, quoted


def spaced(name: str) -> str:
    """The name without regard to case, underscores and runs of spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _bare(name: str) -> str:
    def keep(match: re.Match[str]) -> str:
        mark, before, after = match[0], text[: match.start()][-1:], text[match.end() :][:1]
        # These carry meaning: C#, -1, and 1.5 against 15.
        if mark == "#" or unicodedata.category(mark)[0] not in "PZ":
            return mark
        if after.isdigit() and not before:
            return mark
        return " " if before.isdigit() and after.isdigit() else ""

    text = spaced(name)
    return re.sub(r"\W", keep, text) or text


def _grouped(names: Sequence[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[key(name)].append(name)
    return groups


def _spellings(wanted: Sequence[str], offered: Sequence[str]) -> dict[str, str]:
    """Each wanted name's spelling among those offered, by the strictest rule that finds one."""
    known = set(offered)
    found = {name: name for name in wanted if name in known}
    for key in (spaced, _bare):
        theirs = _grouped(offered, key)
        for shared, ours in _grouped(wanted, key).items():
            if len(ours) == 1 and len(theirs.get(shared, ())) == 1:
                found.setdefault(ours[0], theirs[shared][0])
    return found


def _with_hints(missing: list[str], unused: list[str]) -> str:
    by_key = {spaced(name): name for name in unused}
    parts = []
    for number, name in enumerate(missing):
        # A near match costs a pass over the bank, and nobody reads a hundred of them.
        near = difflib.get_close_matches(spaced(name), by_key, n=2) if number < 50 else []
        parts.append(repr(name) + (f" (near: {quoted(by_key[n] for n in near)})" if near else ""))
    return ", ".join(parts)


def match(bank: Bank, class_names: Sequence[str]) -> list[BankClass]:
    """The bank's entry for each name, in the order and spelling of `class_names`."""
    entries = defaultdict(list)
    for entry in bank.classes:
        entries[entry.name].append(entry)
    spelling = _spellings(class_names, bank.class_names)
    times, seen = Counter(class_names), Counter[str]()
    matched, missing, empty, ambiguous = [], [], [], []
    for name in class_names:
        if name not in spelling:
            missing.append(name)
            continue
        candidates = entries[spelling[name]]
        paired = len(candidates) == times[name]
        entry = candidates[seen[name] if paired else 0]
        seen[name] += 1
        if not paired and any(other != entry for other in candidates):
            ambiguous.append(name)
        elif not any(sentence.text.strip() for sentence in entry.counted()):
            empty.append(name)
        matched.append(BankClass.model_construct(name=name, sentences=entry.sentences))

    unused = sorted(set(entries) - set(spelling.values()))
    problems = {
        "missing": _with_hints(missing, unused),
        "without sentences": quoted(empty),
        "in the bank more often than in the dataset, with different sentences": quoted(ambiguous),
    }
    if any(problems.values()):
        listed = "".join(f"\n  {kind}: {names}" for kind, names in problems.items() if names)
        raise CuplError(f"bank {bank.name!r} does not cover these classes:{listed}")
    return matched
