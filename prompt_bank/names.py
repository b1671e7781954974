"""The one way to read a class's name, from a folder, a class file or a manifest."""

import re
import unicodedata
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from prompt_bank.errors import CuplError, printable, quoted

MAX_CLASSES = 100_000
LookUp = Callable[[str], str | None]  # From a WordNet id to its name.
_ID = re.compile(
    r"[+-]?\d+(\.\d+)?|(?i:class|label|category|cls|id)[ _-]?\d+|c\d+|n\d{8}|Q\d{3,}|/[mg]/\w+"
    r"|(?=.*\d)[0-9a-f-]{16,}|\d{5}(_[\w-]+){6,}"  # Hashes, and iNaturalist's whole lineages.
)
_WORDNET = re.compile(r"(n\d{8})(?:[\s,:;_-]+([^,]+).*)?")
_LEADING = re.compile(
    r"(?P<id>\d{1,6})(?P<mark>[.:),;]\s*|\s*[-_]\s*|\s+)(?P<name>[^\s\d].*|\d+\.\D.*)"
)
_TRAILING = re.compile(r"(?P<name>.*[^\s,;:])[\s,;:]+(?P<id>\d{1,6})")
_FILED = re.compile(r"(?i)/?([a-z])/(\1.*)")  # Under its first letter, as in /b/barn.
_CAMEL = re.compile(
    r"(?!Ma?c[A-Z]|[a-z][A-Z])[A-Za-z][A-Za-z]*[a-z][A-Z][A-Za-z]*|[A-Z]{3,}[a-z]{2,}"
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class ClassName(NamedTuple):
    name: str
    wordnet_id: str | None = None
    aliases: tuple[str, ...] = ()  # Other spellings, such as the label as it was written.


def spaced(name: str) -> str:
    """The name without regard to case, underscores and runs of spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def composed(text: str) -> str:
    """One spelling for names that look alike, so that they share their cached replies."""
    return unicodedata.normalize("NFC", re.sub("[\t\xa0]", " ", text)).strip()


def summary(names: Sequence[str]) -> str:
    shown = [*map(printable, names[:5]), *["…"] * (len(names) > 5)]
    return f"{len(names):,} class{'es' * (len(names) != 1)}: {', '.join(shown)}"


def is_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def split_humps(text: str) -> list[str]:
    return _HUMP.split(text)


def _are_numbering(found: list[re.Match[str]], evident: bool) -> bool:
    """In "1 euro, 2 euro" and "2012 Tesla, 2007 BMW" the numbers are part of the names."""
    numbers, names = {int(m["id"]) for m in found}, {spaced(m["name"]) for m in found}
    counts = min(numbers) <= 1 and max(numbers) < 3 * len(found) and len(found) > 1
    return len(numbers) == len(found) and len(names) > 0.9 * len(found) and (evident or counts)


def numbered(texts: Sequence[str]) -> list[tuple[str, str]] | None:
    """Each text's number and the rest, if the texts are a numbered list."""
    leading = [m for text in texts if (m := _LEADING.fullmatch(text))]
    if texts and len(leading) == len(texts):
        padded = any(re.match(r"0\d", m["id"]) for m in leading)
        marked = all(m["mark"][0] in ".:),;" for m in leading)
        several = len(texts) > 2 and not all(1800 < int(m["id"]) < 2100 for m in leading)
        if _are_numbering(leading, padded or marked or several):
            return [(m["id"], m["name"]) for m in leading]
    trailing = [m for text in texts if (m := _TRAILING.fullmatch(text))]
    if texts and len(trailing) == len(texts):
        filed = all(_FILED.fullmatch(m["name"]) for m in trailing)
        if _are_numbering(trailing, filed):
            return [(m["id"], m["name"]) for m in trailing]
    return None


def _unnumbered(texts: list[str]) -> list[str]:
    while pairs := numbered(texts):
        texts = [name for _, name in pairs]
    # Zero padding marks a number as an index even where the other names have none.
    bare = [re.sub(r"^0\d+[.\s_-]+(?=[^\W\d])", "", text) for text in texts]
    return bare if len(set(bare)) == len(set(texts)) else texts


def read_names(labels: Sequence[str], look_up: LookUp = lambda _: None) -> list[ClassName]:
    """The words in each label. A label that is only an id stays as it is."""
    written = [composed(label) for label in labels]
    texts = _unnumbered(written)
    if all(re.fullmatch(r"'.+'|\".+\"", text) for text in texts):
        texts = [text[1:-1] for text in texts]
    if all(_FILED.fullmatch(text) for text in texts):
        texts = [text.lstrip("/")[2:].replace("/", " ") for text in texts]
    # Whoever could write a space meant "PlayStation" as one word.
    has_spaces = any(
        " " in text for text, label in zip(texts, written, strict=True) if text == label
    )
    classes = []
    for label, text in zip(written, texts, strict=True):
        wordnet_id = None
        if found := _WORDNET.fullmatch(text):
            wordnet_id, text = found[1], found[2] or look_up(found[1]) or text
        elif is_id(label) or is_id(text):
            text = label if is_id(label) else text
        elif not has_spaces and _CAMEL.fullmatch(text):
            text = " ".join(w if w.isupper() else w.lower() for w in split_humps(text))
        name = text if is_id(text) else " ".join(text.replace("_", " ").split()) or text
        classes.append(ClassName(name, wordnet_id, (label,) if label != name else ()))
    return classes


def check_names(names: Sequence[str], source: object, given: Container[int] = ()) -> None:
    """Refuse what no model could read. Those `given` by --names, by position, may be numbers."""
    if not 0 < len(names) <= MAX_CLASSES:
        raise CuplError(f"{source} has {len(names):,} classes; it needs 1 to {MAX_CLASSES:,}")
    for name in names:
        if len(name) > 1000 or re.search("[\x00-\x1f\ud800-\udfff]", name):
            raise CuplError(f"{source}: {name[:40]!a} is no class name; is it UTF-8 text?")
    names = [name for place, name in enumerate(names) if place not in given]
    ids = [name for name in names if is_id(name)]
    # Among words, a bare number can be a name: the 747 among aircraft.
    opaque = [name for name in ids if re.match(r"n\d{8}|/[mg]/|\d{5}_", name)]
    if opaque or 2 * len(ids) > len(names):
        raise CuplError(
            f"{source}: {quoted((opaque or ids)[:5])} are numbers or ids, which say nothing to a "
            "model. Pass --names FILE, with a line such as `LABEL,NAME` for each"
        )
