"""Which request a service takes, learnt from what it refuses.

Services that call themselves OpenAI-compatible disagree on almost every parameter. `n` and
`stop` are never sent, so they cannot matter; the rest is adjusted here.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

from cupl_plugin.generate.llm import Request

_REASONING_ROOM = 4096
_LIMIT_NAMES = {"max_tokens", "max_completion_tokens"}
_OPTIONAL = ("reasoning_effort", "temperature", "seed", "system")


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
        message = message.lower()
        wrong_endpoint = "chat template" in message or "chat model" in message
        no_such_endpoint = status in (404, 405) and "model" not in message
        if self.may_switch_endpoint and (wrong_endpoint or no_such_endpoint):
            return replace(self, chat=not self.chat, may_switch_endpoint=False)
        if status not in (400, 422):
            return None
        blamed = parameter or message
        if "temperature" in blamed and self.chat and not self.no_reasoning:
            return replace(self, no_reasoning=True)
        if self.chat and self.limit_name in blamed:
            (other,) = _LIMIT_NAMES - {self.limit_name}
            if other not in self.refused:
                return replace(self._without(self.limit_name), limit_name=other)
        sent = [name for name in _OPTIONAL if self.no_reasoning or name != "reasoning_effort"]
        for text in (parameter, message):
            for name in sent:
                if name not in self.refused and name.partition("_")[0] in text:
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
