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
_KINDS |= {"canine", "feline", "raptor", "ungulate", "ape", "monkey", "whale", "frog", "spider"}
_KINDS |= {"beetle", "butterfly", "invertebrate", "organism", "omnivore", "scavenger", "swimmer"}
_KINDS |= {"wader", "waterfowl", "waterbird", "pet", "perennial", "conifer", "succulent", "vine"}
_KINDS |= {"vessel", "sailboat", "airliner", "airplane", "sedan", "weapon", "utensil", "toy"}
_KINDS |= {"food", "beverage", "soup", "stew", "pastry", "sport", "person", "variety", "relative"}
_QUALITIES = {"black", "white", "grey", "gray", "brown", "red", "orange", "yellow", "green", "blue"}
_QUALITIES |= {"purple", "pink", "tan", "dark", "light", "large", "small", "big", "tall", "long"}
_QUALITIES |= {"short", "round", "slender", "medium", "sized", "very", "mostly", "and", "or", "to"}
_PARTICIPLES = {"used", "made", "found", "known", "covered", "shaped", "native", "similar"}
_AFTER_THE_NOUN = re.compile(
    r"\s(?:with|that|which|of|in|on|for|from|like|as|at|by|near|found|native)\b|[(;]"
)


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


def _says_what_it_is(name: str, feature: str) -> bool:
    """`a river mammal` and `black or brown` do; `a mammal's tail` says what it has."""
    head = _AFTER_THE_NOUN.split(feature.lower())[0]
    words = re.findall(r"[\w']+", head)
    if ":" in head or {"is", "are"} & set(words):  # A heading or a clause, not a noun phrase.
        return False
    if words and set(words) <= _QUALITIES:
        return True
    last = {part.split()[-1].rstrip(".") for part in head.split(",") if part.strip()}
    own = name.lower().split()[-1:] if words[:1] in (["a"], ["an"]) else []
    return bool(last & _KINDS.union(own))


def feature_sentence(name: str, feature: str) -> str:
    """`hen` and `a red comb` give `hen, which has a red comb`."""
    first = feature.partition(" ")[0].lower()
    if first in _VERBS:
        return f"{name}, which {feature}"
    says_what = first in _PARTICIPLES or _says_what_it_is(name, feature)
    return f"{name}, which {'is' if says_what else 'has'} {feature}"
