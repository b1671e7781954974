"""Asking an LLM through the cache, within the run's limits, until enough replies are usable."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from cupl_plugin import progress
from cupl_plugin.generate import cleaning
from cupl_plugin.generate.claims import claimed
from cupl_plugin.generate.llm import Backend, Enough, Reply, Request
from cupl_plugin.generate.plan import DryRun
from cupl_plugin.generate.replies import ReplyCache, Stored
from cupl_plugin.recipes import Recipe
from cupl_plugin.settings import LlmSpec
from prompt_bank import CuplError
from prompt_bank.bank import Usage

T = TypeVar("T")
_HOPELESS = 20  # This many replies with no whole sentence among them are not bad luck.


class Held(NamedTuple):
    """What an earlier bank holds for a prompt."""

    values: list[Any]
    samples: int  # How many the values stand for.
    unasked: int  # The first sample that was surely not asked for.
    vouched: int  # It stands in for a lost reply only below this sample.


def most_tries(wanted: int) -> int:
    return 2 * wanted + 4


class Asker:
    def __init__(self, backend: Backend, spec: LlmSpec, recipe: Recipe, seed: int) -> None:
        self.backend, self.spec, self.recipe, self.seed = backend, spec, recipe, seed
        self.cache = ReplyCache(backend.identity)
        self.stored: dict[Request, Stored | None] = {}
        self.used: dict[Request, Reply] = {}
        self.asked: set[Request] = set()  # By this run.
        self.fresh: set[Request] = set()  # By this run, or by another while it ran.
        self.held: dict[str, Held] = {}
        self.kept: dict[str, int] = {}  # How many answers each prompt took from the earlier bank.
        self.short: set[str] = set()  # Prompts that lack a top-up, because the run is offline.
        self.question: str | None = None  # The first one.

    def usage(self, earlier: Usage | None) -> Usage:
        """What the bank's replies cost when they were new."""
        base, held = (earlier, self.held) if self.kept and earlier else (Usage(), {})
        replies = [
            reply
            for request, reply in self.used.items()
            if request in self.fresh
            or request.prompt not in held
            or request.sample >= held[request.prompt].unasked
        ]
        return Usage(
            requests=base.requests + len(replies),
            prompt_tokens=base.prompt_tokens + sum(reply.prompt_tokens for reply in replies),
            completion_tokens=base.completion_tokens + sum(r.completion_tokens for r in replies),
        )

    def plan(self, missing: Sequence[Request] = ()) -> DryRun:
        question = missing[0].prompt if missing else self.question
        return DryRun.of(missing, len(self.used) + sum(self.kept.values()), question)

    def _send(self, missing: list[Request], enough: Enough) -> None:
        if self.spec.dry_run:
            raise self.plan(missing)
        if self.spec.offline:
            raise CuplError(
                f"--offline, but {len(missing):,} replies are not in the cache, "
                f"such as to {missing[0].prompt[-80:]!r}"
            )
        cap = self.spec.max_requests
        if cap is not None and len(self.asked) >= cap:
            raise CuplError(
                f"stopped at --max_requests {cap} with at least {len(missing):,} to go. "
                "The replies so far are kept: run again to go on"
            )
        allowed = missing if cap is None else missing[: cap - len(self.asked)]
        keys = {request: self.cache.key(request) for request in allowed}
        with claimed(keys.values()) as mine:
            # Another run may have finished one since it was looked up.
            if own := [r for r in allowed if keys[r] in mine and not self._has_changed(r)]:
                self._complete(own, enough)
        for request in keys.keys() - self.asked:
            self._has_changed(request)

    def _has_changed(self, request: Request) -> bool:
        before, self.stored[request] = self.stored[request], self.cache.get(request)
        if changed := self.stored[request] != before:
            self.fresh.add(request)
        return changed

    def _complete(self, requests: list[Request], enough: Enough) -> None:
        if not self.asked:
            progress.note(f"Asking for {len(requests):,} replies, such as to: {requests[0].prompt}")
        with progress.bar("Asking the LLM", len(requests)) as advance:

            def deliver(request: Request, reply: Reply) -> None:
                self.cache.put(request, reply)
                self.stored[request] = Stored(reply, checked=True)
                self.asked.add(request)
                self.fresh.add(request)
                advance(1)

            self.backend.complete(requests, deliver, enough)
        if left := set(requests) - self.asked:
            raise CuplError(f"{self.backend.label} left {len(left):,} requests without a reply")

    def _stopped_short(self, request: Request, stored: Stored | None, enough: Enough) -> bool:
        """Whether a local model was stopped at less than this run wants."""
        if not (stored and (reply := stored.reply)) or request in self.asked:
            return False
        if stored.checked:
            return reply.stopped and not enough(request, reply.text)
        # An unchecked entry does not say whether it was stopped, but a list was at a line's end.
        may_be = self.backend.identity[0] == "hf" and not reply.truncated
        return may_be and reply.text.endswith("\n") and not enough(request, f"{reply.text}\n")

    def _broke_off(self, stored: Stored, reply: Reply) -> bool:
        """Whether an unchecked entry is a service's error: that comes with no count of tokens."""
        suspect = not (stored.checked or reply.completion_tokens)
        return suspect and cleaning.is_unfinished(reply.text)

    def _walk(
        self,
        first: Request,
        tries: int,
        wanted: int,
        read: Callable[[str, Reply], T | None],
        enough: Enough,
    ) -> tuple[list[T], list[Request]]:
        """One prompt's usable replies from sample `first` on, and the requests that it needs."""
        found: list[T] = []
        absent: list[Request] = []
        void, empty, unfinished = [], [], []
        for sample in range(first.sample, tries):
            if len(found) + len(absent) >= wanted:
                break
            request = Request(*first[:-1], sample)
            if request not in self.stored:
                self.stored[request] = self.cache.get(request)
            if not (stored := self.stored[request]) or self._stopped_short(request, stored, enough):
                absent.append(request)
            elif not (reply := stored.reply) or self._broke_off(stored, reply):
                void.append(request)
            else:
                self.used[request] = reply
                if value := read(request.prompt, reply):
                    found.append(value)
                elif request not in self.fresh and not (reply.text.strip() or reply.truncated):
                    empty.append(request)
                elif request not in self.fresh and cleaning.is_unfinished(reply.text):
                    unfinished.append(request)
        # Once the tries are used up, an earlier run's outage must not hold back every later one.
        missing = void + absent + empty + ([] if found else unfinished)
        return found, missing[: max(wanted - len(found), 0)]

    def _lost_below(self, sample: int, missing: list[Request]) -> bool:
        stored = (self.stored[request] for request in missing if request.sample < sample)
        return not all(entry and entry.reply for entry in stored)

    def _stop_if_hopeless(self, asked: list[Request]) -> None:
        """Top-ups would more than double the bill, for nothing."""
        replies = [self.used[request] for request in asked if request in self.used]
        if len(replies) >= _HOPELESS and all(cleaning.is_unfinished(r.text) for r in replies):
            cut = 2 * sum(reply.truncated for reply in replies) > len(replies)
            advice = "they ran out of tokens: raise --max_tokens" if cut else "run again later"
            raise CuplError(
                f"no usable sentence in {len(replies):,} replies, such as {replies[0].text[:80]!r} "
                f"to {asked[0].prompt[-80:]!r}; {advice}, or choose another LLM"
            )

    def usable(
        self,
        prompts: Sequence[str],
        wanted: int,
        read: Callable[[str, Reply], T | None],
        enough: Enough,
        tries: int | None = None,
        max_tokens: int | None = None,
        held: Mapping[str, Held] | None = None,
    ) -> dict[str, list[T]]:
        """Each prompt's first `wanted` replies that `read` accepts, within `tries` samples.

        Where the cache lacks what an earlier bank was made from, what it `held` stands in.
        """
        tries, recipe, held = tries or most_tries(wanted), self.recipe, held or {}
        settings = (recipe.temperature, max_tokens or recipe.max_tokens, self.seed)
        self.question = self.question or next(iter(prompts), None)
        self.held |= held
        found: dict[str, list[T]] = {}
        standing_in: dict[str, Held] = {}

        def needs(prompt: str) -> list[Request]:
            old = standing_in.get(prompt, Held([], 0, 0, 0))
            first = Request(recipe.instruction, prompt, *settings, old.unasked)
            own, missing = self._walk(first, tries, wanted - old.samples, read, enough)
            spare = None if prompt in found or prompt in standing_in else held.get(prompt)
            if spare and len(own) < spare.samples and self._lost_below(spare.vouched, missing):
                standing_in[prompt], self.kept[prompt] = spare, len(spare.values[:wanted])
                return needs(prompt)
            found[prompt] = old.values[:wanted] + own
            if self.spec.offline and missing:
                cut = any(self._stopped_short(r, self.stored[r], enough) for r in missing)
                if not (cut or self._lost_below(first.sample + wanted - old.samples, missing)):
                    self.short.add(prompt)
                    return []
            return missing

        waiting = list(dict.fromkeys(prompts))
        asked: list[Request] = []
        while missing := [request for prompt in waiting for request in needs(prompt)]:
            if not any(found.values()):
                self._stop_if_hopeless(asked)
            self._send(asked := missing, enough)
            waiting = list(dict.fromkeys(request.prompt for request in missing))
        return found
