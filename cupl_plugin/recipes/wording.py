"""Putting a class's name into a question."""

import re
from functools import cache
from typing import Any

# inflect takes a second to import, and most words need no expert.
_PLAIN = re.compile(r"(?!(?i:.th|mpeg|ho[nu]|heir|e[uw]|on|[uy]))[A-Za-z][a-z]+")


@cache
def _grammar() -> Any:
    import inflect

    return inflect.engine()


@cache
def _article(word: str) -> str:
    if word[0].isdigit():  # Said aloud: "an 8-ball", "an 18-wheeler", "a 180".
        return "an" if re.match(r"8|1[18](\D|$)", word) else "a"
    if re.fullmatch(r"[A-Z]{1,3}(s|[\d-].*)?", word):  # Spelt out: "an SUV", "an F16".
        word = word[0]
    if _PLAIN.fullmatch(word):
        return "an" if word[0].lower() in "aeio" else "a"
    return str(_grammar().a(word).split()[0])


def with_article(words: str) -> str:
    first = re.search(r"[^\W_][\w-]*", words)
    return f"{_article(first[0]) if first else 'a'} {words}"


def fill(template: str, name: str, **others: str) -> str:
    """`{}` becomes the name, and `a(n)` its article. The values are never read as templates."""

    def values(text: str) -> str:
        known = {"": name, **others}
        return re.sub(r"\{(\w*)\}", lambda match: known.get(match[1], match[0]), text)

    first, *rest = template.split("a(n) ")
    return values(first) + "".join(with_article(values(part)) for part in rest)
