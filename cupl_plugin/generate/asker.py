"""Asking an LLM through the cache, within the run's limits, until enough replies are usable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cupl_plugin import progress
from cupl_plugin.generate.llm import Backend, Enough, LlmSpec, Reply, Request
from cupl_plugin.generate.replies import ReplyCache
from cupl_plugin.recipes import Recipe
from prompt_bank import CuplError
from prompt_bank.bank import Usage

T = TypeVar("T")
_CHARACTERS_PER_TOKEN = 4
_CHAT_OVERHEAD_TOKENS = 10


@dataclass
class DryRun(Exception):
    """Raised, in a dry run, in place of the next requests."""

    requests: int
    cached: int
    prompt_tokens: int  # An estimate.
    completion_tokens: int  # The most that is asked for.

    def cost(self, input_price: float, output_price: float) -> float:
        """The prices are per million tokens."""
        return (self.prompt_tokens * input_price + self.completion_tokens * output_price) / 1e6


def _backend(spec: LlmSpec, recipe: Recipe) -> Backend:
    kind, _, model = spec.name.partition(":")
    if kind == "hf" and model:
        from cupl_plugin.generate.backends.local import LocalModel

        return LocalModel(model, spec)
    if kind == "openai" and model:
        from cupl_plugin.generate.backends.service import Service

        return Service(model, spec, recipe.endpoint)
    raise CuplError(f"--llm must be hf:MODEL or openai:MODEL, not {spec.name!r}")


class Asker:
    def __init__(self, spec: LlmSpec, recipe: Recipe, seed: int) -> None:
        self.spec, self.recipe, self.seed = spec, recipe, seed
        self.backend = _backend(spec, recipe)
        self.cache = ReplyCache(self.backend.identity)
        self.replies: dict[Request, Reply] = {}
        self.sent = 0

    def usage(self) -> Usage:
        """What the bank's replies cost when they were new."""
        return Usage(
            requests=len(self.replies),
            prompt_tokens=sum(reply.prompt_tokens for reply in self.replies.values()),
            completion_tokens=sum(reply.completion_tokens for reply in self.replies.values()),
        )

    def _recall(self, requests: Sequence[Request]) -> list[Request]:
        """Take what the cache has; return the rest."""
        for request in requests:
            if request not in self.replies and (reply := self.cache.get(request)):
                self.replies[request] = reply
        return [request for request in dict.fromkeys(requests) if request not in self.replies]

    def _send(self, missing: list[Request], enough: Enough) -> None:
        if self.spec.dry_run:
            size = sum(len(r.prompt) + len(r.instruction or "") for r in missing)
            prompt_tokens = size // _CHARACTERS_PER_TOKEN + _CHAT_OVERHEAD_TOKENS * len(missing)
            most = sum(request.max_tokens for request in missing)
            raise DryRun(len(missing), len(self.replies), prompt_tokens, most)
        if self.spec.offline:
            raise CuplError(
                f"--offline, but {len(missing):,} replies are not in the cache, "
                f"such as to {missing[0].prompt[-80:]!r}"
            )
        cap = self.spec.max_requests
        allowed = missing if cap is None else missing[: cap - self.sent]
        if allowed:
            with progress.bar("Asking the LLM", len(allowed)) as advance:

                def deliver(request: Request, reply: Reply) -> None:
                    self.cache.put(request, reply)
                    advance(1)

                self.backend.complete(allowed, deliver, enough)
        self.sent += len(allowed)
        if left := self._recall(missing):
            raise CuplError(
                f"stopped at --max_requests {cap} with at least {len(left):,} to go. "
                "The replies so far are kept: run again to go on"
            )

    def usable(
        self,
        prompts: Sequence[str],
        wanted: int,
        read: Callable[[str, Reply], T | None],
        enough: Enough,
        tries: int | None = None,
        max_tokens: int | None = None,
    ) -> dict[str, list[T]]:
        """Each prompt's first `wanted` replies that `read` accepts, within `tries` samples."""
        tries = tries or 2 * wanted + 4
        recipe = self.recipe
        settings = (recipe.temperature, max_tokens or recipe.max_tokens, self.seed)
        found: dict[str, list[T]] = {prompt: [] for prompt in prompts}
        tried = dict.fromkeys(found, 0)
        while requests := [
            Request(recipe.instruction, prompt, *settings, sample)
            for prompt, done in tried.items()
            for sample in range(done, min(done + wanted - len(found[prompt]), tries))
        ]:
            if missing := self._recall(requests):
                self._send(missing, enough)
            for request in requests:
                tried[request.prompt] += 1
                if value := read(request.prompt, self.replies[request]):
                    found[request.prompt].append(value)
        return found
