"""CuPL: ask each question about each class, and keep each reply's first sentence."""

from cupl_plugin import progress
from cupl_plugin.generate import cleaning
from cupl_plugin.generate.asker import Asker, Held
from cupl_plugin.generate.earlier import Earlier
from cupl_plugin.generate.llm import Reply, Request
from cupl_plugin.recipes import fill
from prompt_bank import BankClass, CuplError, Sentence

_MOST_CONTRASTED = 20


def _questions(names: list[str], templates: list[str]) -> dict[str, list[str]]:
    if not any("{others}" in template for template in templates):
        return {name: [fill(template, name) for template in templates] for name in names}
    if not 2 <= len(set(names)) <= _MOST_CONTRASTED:
        raise CuplError(
            f"this recipe describes classes against each other: it takes 2 to {_MOST_CONTRASTED} "
            f"that are taken for one another, not {len(set(names)):,}"
        )
    # Sorted, so that reordering the file asks nothing again.
    others = {name: ", ".join(sorted(set(names) - {name})) for name in names}
    return {name: [fill(t, name, others=others[name]) for t in templates] for name in names}


def _held(old: Earlier | None) -> dict[str, Held]:
    if not old:
        return {}
    # A question that left no sentence was asked all the same.
    asked = (fill(t, name) for name in old.bank.class_names for t in old.origin.questions)
    answers = dict.fromkeys(asked, list[str]()) | old.answers
    return {question: old.held(texts) for question, texts in answers.items()}


def _without_rivals(
    name: str, names: list[str], answers: dict[str, list[str]]
) -> dict[str, list[str]]:
    """To CLIP, "unlike a sloop" describes a sloop. Most replies say it, so none is asked again."""
    rivals = [other for other in names if not cleaning.mentions(name, other)]

    def alone(text: str) -> str | None:
        forms = (text, cleaning.without_comparison(text))
        return next((t for t in forms if not any(cleaning.mentions(t, r) for r in rivals)), None)

    kept = {question: list(filter(None, map(alone, texts))) for question, texts in answers.items()}
    if any(kept.values()) or not any(answers.values()):
        return kept
    progress.note(f"Every sentence about {name!r} names another class, which may not help CLIP")
    return answers


def describe(
    asker: Asker, names: list[str], templates: list[str], old: Earlier | None
) -> list[BankClass]:
    recipe = asker.recipe
    questions = _questions(names, templates)
    subject = {question: name for name, own in questions.items() for question in own}

    def enough(request: Request, text: str) -> bool:
        return cleaning.has_sentence(text, subject[request.prompt])

    def read(question: str, reply: Reply) -> str | None:
        text = cleaning.sentence(reply.text, subject[question], reply.truncated)
        return cleaning.plain_characters(text) if text and recipe.plain_characters else text

    def read_named(question: str, reply: Reply) -> str | None:
        text = read(question, reply)
        return text if text and cleaning.mentions(text, subject[question]) else None

    answers = asker.usable(list(subject), recipe.samples, read, enough, held=_held(old))
    if recipe.require_class_name:
        # As in the paper, these are dropped and not replaced, unless a class is left with nothing.
        for question, texts in answers.items():
            answers[question] = [t for t in texts if cleaning.mentions(t, subject[question])]
        bare = [q for own in questions.values() if not any(map(answers.get, own)) for q in own]
        answers |= asker.usable(bare, 1, read_named, enough, tries=2 * recipe.samples + 4)
    for name in names if recipe.forbid_other_names else ():
        answers |= _without_rivals(name, names, {q: answers[q] for q in questions[name]})
    return [
        BankClass(
            name=name,
            sentences=[Sentence(text=t, question=q) for q in questions[name] for t in answers[q]],
        )
        for name in names
    ]
