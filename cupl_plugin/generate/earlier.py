"""The bank that a run replaces. For a teammate without the reply cache, it stands in for it."""

from functools import cached_property
from pathlib import Path
from typing import Any

from cupl_plugin.generate.asker import Held, most_tries
from prompt_bank import Bank, CuplError, Provenance, load
from prompt_bank.privacy import public_model

# A reply depends on none of these, or on them only through its prompt.
_BESIDE_THE_POINT = {"samples", "subject", "description", "refused_by_service", "templates"}
_BESIDE_THE_POINT |= {"language", "wordnet_ids", "group_size", "threshold", "max_depth"}
_NOT_IN_EVERY_BANK = {"endpoint", "meta"}


class Earlier:
    def __init__(self, bank: Bank) -> None:
        self.bank, self.origin = bank, bank.provenance
        samples = self.origin.settings.get("samples")
        self.samples = samples if isinstance(samples, int) else 0

    @cached_property
    def answers(self) -> dict[str, list[str]]:
        """The sentences that each question gave. Namesakes share theirs."""
        found: dict[str, list[str]] = {}
        for entry in self.bank.classes:
            own: dict[str, list[str]] = {}
            for sentence in entry.sentences:
                own.setdefault(sentence.question or "", []).append(sentence.text)
            found |= own
        return found

    def held(self, values: list[Any]) -> Held:
        # A bank does not say which samples were top-ups, so new ones start past any that could be.
        usage = self.origin.usage
        topped_up = usage and usage.requests > len(self.answers) * self.samples
        unasked = most_tries(self.samples) if topped_up else self.samples
        # Banks that record no endpoint may hold half sentences, which their replies can correct.
        vouched = unasked if "endpoint" in self.origin.settings else self.samples
        return Held(values, self.samples, unasked, vouched)


def _sampling(origin: Provenance, unknown: set[str]) -> list[object]:
    settings = {k: v for k, v in origin.settings.items() if k not in _BESIDE_THE_POINT | unknown}
    return [public_model(origin.llm or ""), origin.llm_revision, origin.seed, settings]


def earlier_bank(path: Path, origin: Provenance) -> Earlier | None:
    """The bank at `path`, if the same LLM wrote it with the same sampling as `origin`."""
    try:
        bank = load(path)
    except CuplError:
        return None
    old = bank.provenance
    unknown = _NOT_IN_EVERY_BANK - old.settings.keys()
    same = _sampling(old, unknown) == _sampling(origin, unknown)
    return Earlier(bank) if same and not (old.edited or old.parent) else None
