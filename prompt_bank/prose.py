"""The little grammar that prompts need: where a sentence ends, and how a feature reads."""

import re

_TITLES = {"st", "mt", "dr", "mr", "mrs", "ms", "prof", "gen", "capt", "lt", "sgt", "rev", "vs"}
_TITLES |= {"e.g", "i.e", "cf", "approx", "ca", "esp", "incl", "syn", "var", "subsp"}
_BEFORE_NUMBERS = {"no", "nos", "fig", "vol", "mk", "c", "ft", "lb", "lbs", "max", "min", "avg"}
_SHORT_FORMS = {"ft", "in", "lb", "lbs", "oz", "cm", "mm", "km", "kg", "m", "g", "sq", "yd", "mi"}
_SHORT_FORMS |= {"etc", "inc", "ltd", "co", "corp", "jr", "sr", "sp", "spp", "bros", "max", "min"}
_OPENERS = {"the", "it", "its", "they", "their", "this", "these", "a", "an", "there", "in", "you"}
_STOP = re.compile(r"[.!?]+[\"'”’)\]]*(?=\s+(\S+)|\s*$)|[。！？]")
_VERBS = {"is", "are", "has", "have", "may", "can", "often", "typically", "usually", "appears"}
_KINDS = {"animal", "mammal", "bird", "fish", "reptile", "amphibian", "insect", "rodent", "primate"}
_KINDS |= {"marsupial", "crustacean", "mollusc", "mollusk", "arachnid", "creature", "predator"}
_KINDS |= {"carnivore", "herbivore", "dog", "cat", "snake", "lizard", "songbird", "seabird", "tree"}
_KINDS |= {"plant", "shrub", "herb", "fungus", "vegetable", "vehicle", "aircraft", "boat", "ship"}
_KINDS |= {"car", "truck", "building", "tool", "device", "machine", "instrument", "appliance"}
_KINDS |= {"garment", "dish", "dessert", "drink", "type", "kind", "breed", "species", "member"}


def _ends_sentence(word: str, following: str) -> bool:
    """Whether a full stop between `word` and `following` ends a sentence."""
    short = word.lower()
    if short in _TITLES or word == "Ft":
        return following.lower() in _OPENERS and following[0].isupper() and short == "st"
    if short in _BEFORE_NUMBERS and following[0].isdigit():
        return False
    if re.fullmatch(r"([^\W\d_]\.)*[^\W\d_]", word) and (word.isupper() or "." in word):
        return following[0].isupper() and following.lower() in _OPENERS  # Initials: U.S., T. rex
    return short not in _SHORT_FORMS or following[0].isupper()


def sentence_end(text: str, name: str = "") -> int | None:
    """Where the first sentence ends. A stop inside the class's `name` ends none."""
    protected = [m.span() for m in re.finditer(re.escape(name), text, re.I)] if name else []
    for stop in _STOP.finditer(text):
        following = stop[1]
        if following is None:
            return stop.end()
        inside_name = any(
            start <= stop.start() < end - following[0].isupper() for start, end in protected
        )
        word = re.split(r"[^\w.]|\d", text[max(0, stop.start() - 20) : stop.start()])[-1]
        if not inside_name and (stop[0] != "." or _ends_sentence(word, following)):
            return stop.end()
    return None


def first_sentence(text: str, name: str = "") -> str:
    return text[: sentence_end(text, name)].strip()


def _is_a_kind(feature: str) -> bool:
    """`a river mammal` says what something is; `a mammal's tail` says what it has."""
    head = re.split(r"\b(?:with|that|which|of|in|on|for|from)\b|[,(]", feature.lower())[0].split()
    return len(head) > 1 and head[0] in ("a", "an") and head[-1].rstrip(".") in _KINDS


def feature_sentence(name: str, feature: str) -> str:
    """`hen` and `a red comb` give `hen, which has a red comb`."""
    first = feature.partition(" ")[0].lower()
    if first in _VERBS:
        return f"{name}, which {feature}"
    says_what = first in ("used", "made", "found", "known") or _is_a_kind(feature)
    return f"{name}, which {'is' if says_what else 'has'} {feature}"
