"""Which request a service takes, learnt from what it refuses.

Services that call themselves OpenAI-compatible disagree on almost every parameter. `n` and
`stop` are never sent, so they cannot matter; the rest is adjusted here.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

from cupl_plugin.generate.llm import Request

_REASONING_ROOM = 4096


@dataclass(frozen=True)
class Dialect:
    chat: bool
    may_switch_endpoint: bool
    limit_name: str = "max_completion_tokens"
    no_reasoning: bool = False
    extra_tokens: int = 0
    refused: frozenset[str] = frozenset()

    @property
    def path(self) -> str:
        return "/chat/completions" if self.chat else "/completions"

    def body(self, model: str, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {"temperature": request.temperature, "seed": request.own_seed}
        if not self.chat:
            body |= {"prompt": request.prompt, "max_tokens": request.max_tokens}
        else:
            body["messages"] = chat_messages(request, "system" not in self.refused)
            body[self.limit_name] = request.max_tokens + self.extra_tokens
            body |= {"reasoning_effort": "none"} if self.no_reasoning else {}
        return {"model": model} | {k: v for k, v in body.items() if k not in self.refused}

    def _without(self, name: str) -> Self:
        return replace(self, refused=self.refused | {name})

    def after_refusal(self, status: int, parameter: str, message: str) -> Self | None:
        """What to try after a 4xx, or None if no other request would help."""
        text = (parameter or message).lower()
        wrong_endpoint = any(words in message.lower() for words in ("chat template", "chat model"))
        if self.may_switch_endpoint and (
            wrong_endpoint or (status in (404, 405) and "model" not in message.lower())
        ):
            return replace(self, chat=not self.chat, may_switch_endpoint=False)
        if status not in (400, 422):
            return None
        may_stop_reasoning = self.chat and not self.no_reasoning
        if "temperature" in text and "temperature" not in self.refused:
            return (
                replace(self, no_reasoning=True)
                if may_stop_reasoning
                else self._without("temperature")
            )
        if self.chat and self.limit_name in text and self.limit_name not in self.refused:
            other = "max_tokens" if self.limit_name != "max_tokens" else "max_completion_tokens"
            return (
                None
                if other in self.refused
                else replace(self._without(self.limit_name), limit_name=other)
            )
        for name, word in (
            ("reasoning_effort", "reasoning"),
            ("seed", "seed"),
            ("system", "system"),
        ):
            if word in f"{parameter} {message}".lower() and name not in self.refused:
                return self._without(name)
        return None

    def after_reply(self, request: Request, empty: bool, truncated: bool, tokens: int) -> Self:
        if self.chat and empty and truncated:  # Reasoning used up the whole budget.
            if not self.no_reasoning:
                return replace(self, no_reasoning=True)
            return replace(self, extra_tokens=_REASONING_ROOM)
        ran_over = tokens > request.max_tokens + self.extra_tokens  # As Ollama does.
        if self.chat and ran_over and "max_tokens" not in self.refused:
            return replace(self, limit_name="max_tokens")
        return self


def chat_messages(request: Request, system_role: bool) -> list[dict[str, str]]:
    if not request.instruction:
        return [{"role": "user", "content": request.prompt}]
    if not system_role:
        return [{"role": "user", "content": f"{request.instruction}\n\n{request.prompt}"}]
    return [
        {"role": "system", "content": request.instruction},
        {"role": "user", "content": request.prompt},
    ]
