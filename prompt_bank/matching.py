"""A bank meets a dataset by class name, never by position."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from prompt_bank.bank import Bank, BankClass
from prompt_bank.errors import CuplError, quoted
from prompt_bank.names import ClassName, read_names, spaced
from prompt_bank.tables import as_csv

_MOST_COMPARISONS = 100_000  # A near match costs a pass over the unused names.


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


def classes_of(bank: Bank) -> list[ClassName]:
    """The bank's class names, with the WordNet ids that it recorded."""
    recorded, ids = bank.provenance.settings.get("wordnet_ids"), defaultdict(list)
    for wordnet_id, name in recorded.items() if isinstance(recorded, dict) else ():
        ids[str(name)].append(wordnet_id)
    return [ClassName(n, ids[n].pop(0) if ids[n] else None) for n in bank.class_names]


def positions(wanted: Sequence[ClassName], offered: Sequence[ClassName]) -> list[list[int]]:
    """For each wanted class, the offered ones that it may mean: by id, name, then alias."""
    names = [entry.name for entry in offered]
    places = defaultdict(list)
    for number, name in enumerate(names):
        places[name].append(number)
    spelling = _spellings([entry.name for entry in wanted], names)
    if len(spelling) < len({entry.name for entry in wanted}):
        # An imported bank keeps its keys as published, such as `001.Barn_Owl`.
        read = read_names(names)
        offered = [new if new.wordnet_id else old for old, new in zip(offered, read, strict=True)]
        taken = set(spelling.values())
        free = {new.name: old for old, new in zip(names, read, strict=True) if old not in taken}
        free |= {name: name for name in names if name not in taken}
        others = [
            (e.name, a) for e in wanted if e.name not in spelling for a in (e.name, *e.aliases)
        ]
        found = _spellings([alias for _, alias in others], list(free))
        for name, alias in others:
            if alias in found:
                spelling.setdefault(name, free[found[alias]])
    by_id = {entry.wordnet_id: n for n, entry in enumerate(offered) if entry.wordnet_id}
    times, seen = Counter(entry.name for entry in wanted), Counter[str]()
    chosen = []
    for name, wordnet_id, _ in wanted:
        candidates = places[spelling[name]] if name in spelling else []
        if wordnet_id in by_id:
            candidates = [by_id[str(wordnet_id)]]
        elif len(candidates) == times[name]:
            candidates = [candidates[seen[name]]]
        seen[name] += 1
        chosen.append(candidates)
    return chosen


def describe_missing(missing: Sequence[ClassName], unused: Sequence[str]) -> tuple[str, str]:
    """The names with their near matches, and those matches as a file for --names."""
    by_key = {spaced(name): name for name in unused}
    parts, pairs = [], []
    for number, entry in enumerate(missing):
        key, near = spaced(entry.name), []
        if number * len(by_key) < _MOST_COMPARISONS:
            near = difflib.get_close_matches(key, by_key, n=2)
            near = near or [k for k in by_key if f" {key} " in f" {k} " or f" {k} " in f" {key} "]
        hint = f" (near: {quoted(by_key[n] for n in near[:2])})" if near else ""
        parts.append(f"{entry.name!r}{hint}")
        pairs += [((*entry.aliases, entry.name)[0], by_key[near[0]])] if near else []
    advice = "\nIf these pairs are right, save them as names.csv and pass --names names.csv:\n"
    ready = advice + as_csv([("label", "name"), *pairs]).rstrip("\n") if pairs else ""
    return ", ".join(parts), ready


def match(bank: Bank, class_names: Sequence[str | ClassName]) -> list[BankClass]:
    """The bank's entry for each name, in the order and spelling of `class_names`."""
    wanted = [ClassName(name) if isinstance(name, str) else name for name in class_names]
    found = positions(wanted, classes_of(bank))
    matched, missing, empty, ambiguous = [], [], [], []
    for own, places in zip(wanted, found, strict=True):
        if not places:
            missing.append(own)
            continue
        entry = bank.classes[places[0]]
        if any(bank.classes[other] != entry for other in places[1:]):
            ambiguous.append(own.name)
        elif not any(sentence.text.strip() for sentence in entry.counted()):
            empty.append(own.name)
        matched.append(entry.model_copy(update={"name": own.name}))

    used = {place for places in found for place in places}
    unused = sorted({name for n, name in enumerate(bank.class_names) if n not in used})
    described, ready = describe_missing(missing, unused)
    problems = {
        "missing": described,
        "without sentences": quoted(empty),
        "in the bank more often than in the dataset, with different sentences": quoted(ambiguous),
    }
    if any(problems.values()):
        listed = "".join(f"\n  {kind}: {names}" for kind, names in problems.items() if names)
        raise CuplError(f"bank {bank.name!r} does not cover these classes:{listed}{ready}")
    return matched
