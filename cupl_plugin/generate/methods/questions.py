"""CuPL: ask each question about each class, and keep each reply's first sentence."""

import re

from cupl_plugin.generate import cleaning
from cupl_plugin.generate.asker import Asker
from cupl_plugin.generate.llm import Reply, Request
from cupl_plugin.recipes import fill
from cupl_plugin.recipes.recipe import Meta
from prompt_bank import BankClass, CuplError, Sentence

_PLACEHOLDER = re.compile(
    r"[<\[{]+\s*(?:category|class|name|class.?name)?\s*[>\]}]+|\bCATEGORY\b|\b(?<=[ae] )Category\b"
)


def describe(asker: Asker, names: list[str], templates: list[str]) -> list[BankClass]:
    recipe = asker.recipe
    questions = {name: [fill(template, name) for template in templates] for name in names}
    subject = {question: name for name, own in questions.items() for question in own}

    def enough(request: Request, text: str) -> bool:
        return cleaning.has_sentence(text, subject[request.prompt])

    def read(question: str, reply: Reply) -> str | None:
        text = cleaning.sentence(reply.text, subject[question])
        return cleaning.plain_characters(text) if text and recipe.plain_characters else text

    def read_named(question: str, reply: Reply) -> str | None:
        text = read(question, reply)
        return text if text and cleaning.mentions(text, subject[question]) else None

    answers = asker.usable(list(subject), recipe.samples, read, enough)
    if recipe.require_class_name:
        # As in the paper, these are dropped and not replaced, unless a class is left with nothing.
        for question, texts in answers.items():
            answers[question] = [t for t in texts if cleaning.mentions(t, subject[question])]
        bare = [q for own in questions.values() if not any(map(answers.get, own)) for q in own]
        answers |= asker.usable(bare, 1, read_named, enough, tries=2 * recipe.samples + 4)
    return [
        BankClass(
            name=name,
            sentences=[Sentence(text=t, question=q) for q in questions[name] for t in answers[q]],
        )
        for name in names
    ]


def write_questions(asker: Asker, meta: Meta, description: str) -> list[str]:
    """Meta-Prompting's first step. It never sees the classes, so adding one changes nothing."""
    prompt = fill(meta.prompt, "", description=description, count=str(meta.questions))

    def read(_: str, reply: Reply) -> list[str]:
        marked = (
            _PLACEHOLDER.sub("{}", item) for item in cleaning.items(reply.text, reply.truncated)
        )
        return [re.sub(r"\ban? \{\}", "a(n) {}", text) for text in marked if "{}" in text]

    questions: list[str] = []
    for replies in range(1, 4):
        lists = asker.usable([prompt], replies, read, lambda *_: False, max_tokens=meta.max_tokens)
        questions = list(dict.fromkeys(question for some in lists[prompt] for question in some))
        if len(questions) >= meta.questions:
            break
    if not questions:
        raise CuplError("the LLM wrote no question with a place for the class: try a larger one")
    return questions[: meta.questions]
