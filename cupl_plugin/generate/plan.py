"""What a run would cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from cupl_plugin.generate.llm import Request

_CHARACTERS_PER_TOKEN = 4
_CHAT_OVERHEAD_TOKENS = 10


@dataclass
class DryRun(Exception):
    """Raised, in a dry run, in place of the next requests."""

    requests: int
    cached: int
    prompt_tokens: int  # An estimate.
    completion_tokens: int  # The most that is asked for.
    question: str | None = None

    @classmethod
    def of(cls, missing: Sequence[Request], cached: int, question: str | None) -> Self:
        size = sum(len(r.prompt) + len(r.instruction or "") for r in missing)
        prompt_tokens = size // _CHARACTERS_PER_TOKEN + _CHAT_OVERHEAD_TOKENS * len(missing)
        most = sum(request.max_tokens for request in missing)
        return cls(len(missing), cached, prompt_tokens, most, question)

    def cost(self, input_price: float, output_price: float) -> float:
        """The prices are per million tokens."""
        return (self.prompt_tokens * input_price + self.completion_tokens * output_price) / 1e6

    def lines(self, price: tuple[float, float] | None) -> list[str]:
        cost = f"up to about {self.cost(*price):,.4f}" if price else "pass --price IN OUT to see it"
        lines = [f"a question: {self.question}"] if self.question else []
        lines += [
            f"requests: {self.requests:,} to make, {self.cached:,} in the cache",
            f"tokens: about {self.prompt_tokens:,} in, up to {self.completion_tokens:,} out",
            f"cost: {cost}",
        ]
        if self.requests:
            lines.append("Not counted: top-ups, and the later rounds of meta and hierarchy.")
        return lines
