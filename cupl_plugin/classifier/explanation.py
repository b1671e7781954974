"""The sentences that put one class ahead of another."""

from typing import Any

import numpy as np

from cupl_plugin.classifier.model import Classifier, Ranking
from cupl_plugin.classifier.rules import LevelScorer, mean_vector
from cupl_plugin.encode.encoder import Vectors
from prompt_bank import BankClass, Sentence
from prompt_bank.names import spaced

_SENTENCES_SHOWN = 3


def _frame(sentence: Sentence, entry: BankClass) -> str:
    return spaced(sentence.text).replace(spaced(entry.name), "")


class Explainer:
    def __init__(self, classifier: Classifier) -> None:
        self.classifier, self.classes = classifier, classifier.prompts.classes
        self.table = classifier.encoder.sentences(classifier.prompts.texts())

    def _levels(self, number: int, image: Vectors) -> list[dict[str, Any]]:
        rule, levels = self.classifier.rule, self.classes[number].levels()
        if not isinstance(rule, LevelScorer):
            return []
        row = rule.positions[number]
        return [
            {
                "level": level[0].level,
                "cosine": float(cosines[row, 0]),
                "counted": bool(counts[row, 0]),
            }
            for level, (cosines, counts) in zip(levels, rule.steps(image[None]), strict=False)
        ]

    def _case(self, number: int, rival: BankClass, image: Vectors) -> dict[str, Any]:
        entry, levels = self.classes[number], self._levels(number, image)
        silent = {level["level"] for level in levels if not level["counted"]}
        sentences = [s for s in entry.counted() if s.level not in silent]
        # What the rival says too, but for the name, is a template: it tells nothing.
        shared = {_frame(sentence, rival) for sentence in rival.sentences}
        sentences = [s for s in sentences if _frame(s, entry) not in shared] or sentences
        cosines = self.table[(sentence.text for sentence in sentences)] @ image
        lifts = cosines - mean_vector(rival.counted(), self.table) @ image
        lifts *= np.where(lifts > 0, [sentence.weight for sentence in sentences], 1)
        best: dict[str, dict[str, Any]] = {}
        for n in np.argsort(-lifts, kind="stable"):
            if len(best) < _SENTENCES_SHOWN:
                shown = sentences[n].model_dump(exclude={"question"})
                best.setdefault(sentences[n].text, shown | {"cosine": float(cosines[n])})
        case: dict[str, Any] = {"class": entry.name} | ({"levels": levels} if levels else {})
        return case | {"sentences": list(best.values())}

    def __call__(self, found: Ranking, image: Vectors) -> dict[str, Any]:
        first, second = found.order[:2]
        return {
            "margin": float(found.scores[0] - found.scores[1]),
            "fitted": bool(self.classifier.fit),
            "winner": self._case(first, self.classes[second], image),
            "runner_up": self._case(second, self.classes[first], image),
        }
