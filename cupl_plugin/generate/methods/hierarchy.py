"""Hierarchical Comparisons: describe, cluster, compare within each cluster, and go deeper."""

import math
import re
import warnings
from functools import cached_property

import numpy as np

from cupl_plugin.classifier.rules import mean_vector, unit
from cupl_plugin.encode.encoder import Encoder
from cupl_plugin.generate import cleaning
from cupl_plugin.generate.asker import Asker, Held, most_tries
from cupl_plugin.generate.earlier import Earlier
from cupl_plugin.generate.llm import Reply
from cupl_plugin.recipes import fill
from cupl_plugin.recipes.recipe import Hierarchy
from cupl_plugin.settings import ClipSpec
from prompt_bank import BankClass, Sentence
from prompt_bank.bank import Group
from prompt_bank.prose import feature_sentence

_NAMES_IN_A_SUMMARY = 50
_ROUNDING = 1e-5  # Equal sentences differ by less, and k-means would split them on that.
Branch = tuple[tuple[int, ...], list[str]]  # The way to a group from the root, and its classes.


def _phrase(item: str) -> str:
    item = re.sub(r"^(?:it|they) ", "", item.rstrip(".,;!"), flags=re.I)
    return item if item[1:2].isupper() else item[:1].lower() + item[1:]


class TreeBuilder:
    def __init__(
        self, asker: Asker, settings: Hierarchy, clip: ClipSpec, old: Earlier | None
    ) -> None:
        self.asker, self.settings, self.clip = asker, settings, clip
        self.held: dict[str, Held] = {}
        # A level does not say which sample gave which feature, so it cannot be cut down.
        if old and old.samples <= asker.recipe.samples:
            self.held = {prompt: old.held([texts]) for prompt, texts in old.answers.items()}
        if old and settings.summarise in old.origin.questions:
            for group in filter(lambda group: group.summary, old.bank.tree):
                held = Held([group.summary], 1, most_tries(1), most_tries(1))
                self.held[self._summary_prompt(group.classes)] = held
        self.levels: dict[str, list[list[Sentence]]] = {}

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.clip)

    def _prompt(self, template: str, name: str, **values: str) -> str:
        return fill(template.replace("{subject}", self.asker.recipe.subject), name, **values)

    def _summary_prompt(self, names: list[str]) -> str:
        return fill(self.settings.summarise, "", others=", ".join(names[:_NAMES_IN_A_SUMMARY]))

    def _add_level(self, prompts: dict[str, str]) -> None:
        """A class whose reply lists nothing gets no level here."""
        most = self.settings.features
        subject = {prompt: name for name, prompt in prompts.items()}

        def read(prompt: str, reply: Reply) -> list[str]:
            items = cleaning.items(reply.text, reply.truncated)[:most]
            return [feature_sentence(subject[prompt], _phrase(item)) for item in items]

        def enough(_: object, text: str) -> bool:
            return text.endswith("\n") and len(cleaning.items(text)) >= most

        samples = self.asker.recipe.samples
        lists = self.asker.usable(list(subject), samples, read, enough, held=self.held)
        for name, prompt in prompts.items():
            texts = dict.fromkeys(text for some in lists[prompt] for text in some)
            own = self.levels.setdefault(name, [])
            if texts:
                own.append([Sentence(text=t, question=prompt, level=len(own)) for t in texts])

    def _split(self, branches: list[Branch]) -> list[Branch]:
        """The groups within each branch that have something to compare."""
        from sklearn.cluster import KMeans

        latest = {name: self.levels[name][-1] for _, names in branches for name in names}
        table = self.encoder.sentences(s.text for level in latest.values() for s in level)
        groups: list[Branch] = []
        for way, names in branches:
            vectors = unit(np.stack([mean_vector(latest[name], table) for name in names]))
            count = max(2, math.ceil(len(names) / self.settings.group_size))
            with warnings.catch_warnings(action="ignore"):  # About equal vectors, handled below.
                found = KMeans(count, n_init=10, random_state=self.asker.seed).fit_predict(vectors)
            if np.ptp(vectors, axis=0).max() < _ROUNDING:
                found[:] = 0
            clusters = [
                [names[n] for n in np.flatnonzero(found == k)] for k in dict.fromkeys(found)
            ]
            # A split that separates nothing would repeat for ever; only the root may go on.
            if len(clusters) > 1 or not way:
                groups += [((*way, n), own) for n, own in enumerate(clusters) if len(own) > 1]
        return groups

    def _deepen(self, branches: list[Branch]) -> dict[tuple[int, ...], Group]:
        """Give every class in these groups its next level, all in one round of requests."""
        settings = self.settings
        large = {
            way: self._summary_prompt(names)
            for way, names in branches
            if len(names) > settings.threshold
        }
        summaries = self.asker.usable(
            list(large.values()),
            1,
            lambda _, reply: cleaning.sentence(reply.text, truncated=reply.truncated),
            lambda _, text: cleaning.has_sentence(text, ""),
            held=self.held,
        )
        groups, prompts = {}, {}
        for way, names in branches:
            summary = next(iter(summaries[large[way]]), None) if way in large else None
            groups[way] = Group(depth=len(way), classes=names, summary=summary)
            template = settings.describe_within if summary else settings.compare
            for name in names:
                others = ", ".join(
                    [other for other in names if other != name][:_NAMES_IN_A_SUMMARY]
                )
                prompts[name] = self._prompt(template, name, others=others, summary=summary or "")
        self._add_level(prompts)
        return groups

    def build(self, class_names: list[str]) -> tuple[list[BankClass], list[Group]]:
        settings = self.settings
        names = list(dict.fromkeys(class_names))  # Nothing can tell namesakes apart.
        self._add_level({name: self._prompt(settings.describe, name) for name in names})
        tree: dict[tuple[int, ...], Group] = {}
        open_branches: list[Branch] = [((), names)]
        for depth in range(settings.max_depth if all(self.levels.values()) else 0):
            if not open_branches or len(names) < 2:
                break
            few = depth == 0 and len(names) <= settings.threshold
            branches: list[Branch] = [((0,), names)] if few else self._split(open_branches)
            tree |= self._deepen(branches)
            open_branches = [branch for branch in branches if len(branch[1]) > settings.threshold]
        classes = [
            BankClass(name=name, sentences=[s for level in self.levels[name] for s in level])
            for name in class_names
        ]
        return classes, [tree[way] for way in sorted(tree)]
