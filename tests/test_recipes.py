"""Recipe files, and how a name is put into a question."""

import random
import string
from pathlib import Path

import inflect
import pytest
from helpers import refused

from cupl_plugin import stock
from cupl_plugin.recipes import builtin_names, fill, load_recipe, with_article, wording

FULL = {"imagenet1k": 5, "dtd": 6, "cars": 9, "sun397": 3, "food101": 3, "fgvc_aircraft": 2}
FULL |= {"pets": 2, "caltech101": 3, "flowers": 2, "ucf101": 5, "kinetics700": 4, "resisc45": 5}
FULL |= {"cifar10": 3, "cifar100": 4, "birdsnap": 3}


def questions(recipe, dataset, name="x", **settings):
    templates = load_recipe(recipe).fitted(dataset, **settings).question_templates()
    return [fill(template, name) for template in templates]


def test_the_papers_questions():
    assert {dataset: len(questions("full", f"wds/vtab/{dataset}")) for dataset in FULL} == FULL
    assert sum(FULL.values()) == 59
    assert all("QQ" in q for dataset in FULL for q in questions("full", dataset, "QQ"))
    assert (
        questions("full", "imagenet-r")
        == questions("full", "mine")
        == questions("full", "imagenet1k")
    )
    assert questions("base", "vtab/dtd", "lacy")[1] == "Describe the texture lacy:"
    assert questions("base", "mine", "wren", subject="the bird {}")[1] == "Describe the bird wren:"
    assert questions("full", "pets", "Abyssinian")[1].startswith(
        "Visually describe an 'Abyssinian'"
    )
    assert all(question[-1] in ".?:" for question in questions("gptj", "cars"))


@pytest.mark.parametrize(
    "expected",
    ["an hourglass", "a unicorn", "an SUV", "an 8-ball", "a 737", "an X-ray", "a {name} a(n) {}"],
)
def test_articles_and_names_that_look_like_templates(expected):
    assert fill("a(n) {}", expected.partition(" ")[2]) == expected


def test_the_shortcut_for_articles_agrees_with_inflect():
    dice, letters, grammar = random.Random(0), string.ascii_lowercase, inflect.engine()
    words = [a + b + c for a in letters for b in letters for c in ["", *letters]]
    words += [w for name in stock.packaged_classes("imagenet1k") for w in name.split()]
    stems = ["hon", "hour", "heir", "herb", "euler", "onc", "onet", "uni", "yt", "mpeg", "x-", ""]
    for _ in range(20_000):
        ending = dice.choices(letters + "aeiou-1é", k=dice.randint(1, 6))
        words.append(dice.choice(stems) + "".join(ending))
    words += [word.capitalize() for word in dice.sample(words, 10_000)]
    # "Ss" is the plural of a letter, which is spelt out.
    taken = [word for word in words if wording._PLAIN.fullmatch(word) and word[1:] != "s"]
    assert len(taken) > 15_000
    assert [word for word in taken if with_article(word) != grammar.a(word)] == []


@pytest.mark.parametrize("name", builtin_names())
def test_every_built_in_recipe_loads(name):
    assert load_recipe(name).name == name


NESTED = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NESTED + "extends: *a12", "limit of 200,000 values"),
        (NESTED + "questions: *a12", "limit of 200,000 values"),
        ("extends: &self [*self]", "limit of 200,000 values"),
        ("extends: [base]", "none of 'base'"),
        ("? [a, b]\n: 1", "sequence as a key"),
        ("extends: hierarchy\nhierarchy: {[a]: 1}", "sequence as a key"),
        ("extends: base\n7: 1", "Keys should be strings"),
        ("extends: base\nhierarchy: {features: 2}", "hierarchy.describe"),
        ("extends: base\nsamples: .inf", "samples"),
        ("question: []", "unknown key"),
        ("questions: [Hi]", "no {}"),
        ("extends: base\ndataset_questions: {dtd: [Hi]}", "no {}"),
        ("questions: ['Draw {} in {place}']", "{place}"),
        ("[", "not valid YAML"),
        ("", "must be a YAML mapping"),
    ],
    ids=range(15),
)
def test_a_bad_recipe_is_refused_by_its_cause(service, text, cause):
    Path("pets.txt").write_text("cat\n")
    Path("mine.yaml").write_text(text)
    line = f"generate --classes pets.txt --recipe mine.yaml {service.flags} --output bank.json"
    assert cause in refused(line) and not service.bodies
