"""Which request a service takes, learnt from what it refuses.

Services that call themselves OpenAI-compatible disagree on almost every parameter. `n` and
`stop` are never sent, so they cannot matter; the rest is adjusted here.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

from cupl_plugin.generate.llm import Request

_REASONING_ROOM = 4096
_LIMIT_NAMES = {"max_tokens", "max_completion_tokens"}
_NEXT_EFFORT = {"none": "minimal", "minimal": "low"}
_NO_THINKING = "chat_template_kwargs"  # The switch of vLLM and llama.cpp.
_UNKNOWN_NAME = re.compile(
    r"(unsupported|unknown|unrecognized) (request )?(param|arg|field)|extra in"
)


@dataclass(frozen=True)
class Dialect:
    chat: bool
    may_switch_endpoint: bool
    limit_name: str = "max_completion_tokens"
    effort: str | None = None
    template_switch: bool = False
    opens_in_thought: bool = False
    extra_tokens: int = 0
    refused: frozenset[str] = frozenset()

    @property
    def path(self) -> str:
        return "/chat/completions" if self.chat else "/completions"

    def body(self, model: str, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {"temperature": request.temperature, "seed": request.own_seed}
        if not self.chat:
            body |= {"prompt": request.prompt, "max_tokens": request.max_tokens + self.extra_tokens}
        else:
            body["messages"] = chat_messages(request, "system" not in self.refused)
            body[self.limit_name] = request.max_tokens + self.extra_tokens
            body |= {"reasoning_effort": self.effort} if self.effort else {}
            body |= {_NO_THINKING: {"enable_thinking": False}} if self.template_switch else {}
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
        if "temperature" in blamed and self.chat and not self.effort:
            return replace(self, effort="none")
        if self.chat and self.limit_name in blamed:
            (other,) = _LIMIT_NAMES - {self.limit_name}
            if other not in self.refused:
                return replace(self._without(self.limit_name), limit_name=other)
        extras = {_NO_THINKING: self.template_switch, "reasoning_effort": self.effort}
        added = [name for name in extras if extras[name] and name not in self.refused]
        sent = [
            name for name in ("temperature", *added, "seed", "system") if name not in self.refused
        ]
        named = (
            n for text in (parameter, message) for n in sent if n.removesuffix("_effort") in text
        )
        # A refusal that names nothing is most likely about what was added last.
        if not (name := next(named, added[0] if added else None)):
            return None
        higher = name == "reasoning_effort" and _NEXT_EFFORT.get(self.effort or "")
        if higher and not _UNKNOWN_NAME.search(message):
            return replace(self, effort=higher)
        return self._without(name)

    def with_less_thought(self, visible: bool) -> Self:
        """`visible` thinking comes from an open model, whose chat template may have a switch."""
        if not self.chat:
            return self
        switch = self.template_switch or visible
        return replace(self, effort=self.effort or "none", template_switch=switch)

    def with_room(self, visible: bool) -> Self:
        """After thinking left no room for the answer."""
        quieter = self.with_less_thought(visible)
        if quieter != self or not (self.chat or visible):
            return quieter
        return replace(self, extra_tokens=_REASONING_ROOM)

    def after_reply(self, request: Request, tokens: int) -> Self:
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
