"""The WordNet baseline: one definition for each class."""

from collections.abc import Sequence

from cupl_plugin.datasets.wordnet import Sense, WordNet
from cupl_plugin.recipes import with_article
from prompt_bank import BankClass
from prompt_bank.bank import class_of
from prompt_bank.names import ClassName

_DETERMINERS = ("a", "an", "the", "any", "one", "either", "something", "someone")


def _sentence(name: str, sense: Sense) -> str:
    definition = sense.definition.rstrip(".")
    if sense.part != "noun":
        return f"{name[:1].upper()}{name[1:]} means {definition}."
    if definition.split()[0] not in _DETERMINERS and definition[0] != "(":
        definition = with_article(definition)
    return f"A{with_article(name)[1:]} is {definition}."


def define(classes: Sequence[ClassName], folder: str | None) -> list[BankClass]:
    """A class that WordNet does not know comes back empty."""
    wordnet = WordNet(folder)
    entries = []
    senses = wordnet.related_senses([entry.name for entry in classes])
    for name, wordnet_id, _ in classes:
        sense = wordnet.by_id(wordnet_id) if wordnet_id else senses[name]
        texts = [_sentence(name, sense)] if sense else []
        if not sense and (root := wordnet.by_root(name)):
            texts = [f"{name}: {_sentence(root.word, root)}"]
        entries.append(class_of(name, texts))
    return entries
