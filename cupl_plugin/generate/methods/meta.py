"""Meta-Prompting's first step: the LLM writes the questions."""

import re

from cupl_plugin.generate import cleaning
from cupl_plugin.generate.asker import Asker, Held, most_tries
from cupl_plugin.generate.earlier import Earlier
from cupl_plugin.generate.llm import Reply
from cupl_plugin.recipes import fill
from cupl_plugin.recipes.recipe import Meta
from prompt_bank import CuplError

_PLACEHOLDER = re.compile(
    r"[<\[{]+\s*(?:category|class|name|class.?name)?\s*[>\]}]+|\bCATEGORY\b|\b(?<=[ae] )Category\b"
)
_MOST_REPLIES = 3


def write_questions(asker: Asker, meta: Meta, description: str, old: Earlier | None) -> list[str]:
    """It never sees the classes, so adding one changes nothing."""
    prompt = fill(meta.prompt, "", description=description, count=str(meta.questions))
    held, every = {}, most_tries(_MOST_REPLIES)
    if old and old.origin.settings.get("description") == description:
        held[prompt] = Held([old.origin.questions], _MOST_REPLIES, every, every)

    def read(_: str, reply: Reply) -> list[str]:
        marked = (
            _PLACEHOLDER.sub("{}", item) for item in cleaning.items(reply.text, reply.truncated)
        )
        return [re.sub(r"\ban? \{\}", "a(n) {}", text) for text in marked if "{}" in text]

    questions: list[str] = []
    for replies in range(1, _MOST_REPLIES + 1):
        lists = asker.usable(
            [prompt], replies, read, lambda *_: False, max_tokens=meta.max_tokens, held=held
        )
        questions = list(dict.fromkeys(question for some in lists[prompt] for question in some))
        if len(questions) >= meta.questions:
            break
    if not questions:
        raise CuplError("the LLM wrote no question with a place for the class: try a larger one")
    return questions[: meta.questions]
