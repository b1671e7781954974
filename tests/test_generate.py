"""Recipes, cleaning and the reply cache, through a server on loopback."""

import json
from pathlib import Path

import pytest
from fake_service import describes, prompt_of, says
from helpers import cupl, refused, texts_of

import prompt_bank
from cupl_plugin.generate import cleaning
from cupl_plugin.recipes import fill, load_recipe

FULL = {"imagenet1k": 5, "dtd": 6, "cars": 9, "sun397": 3, "food101": 3, "fgvc_aircraft": 2}
FULL |= {"pets": 2, "caltech101": 3, "flowers": 2, "ucf101": 5, "kinetics700": 4, "resisc45": 5}
FULL |= {"cifar10": 3, "cifar100": 4, "birdsnap": 3}


@pytest.fixture
def generate(service):
    Path("pets.txt").write_text("cat\nowl\n")
    return f"generate --classes pets.txt {service.flags} --output bank.json"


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


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("\n\nA cat is furry. It purrs.", "A cat is furry."),
        ("A St. Bernard is 3 ft. tall. More.", "A St. Bernard is 3 ft. tall."),
        ("It has 2.5 cm claws. More.", "It has 2.5 cm claws."),
        ("The U.S. flag, e.g. on a pole, is red. More.", "The U.S. flag, e.g. on a pole, is red."),
        ("It is 3 ft. It is red.", "It is 3 ft."),
        ("It is shaped like a V. The rest is red.", "It is shaped like a V."),
        ("Sure! Here's a description:\n\n**A cat** is *furry*. More.", "A cat is furry."),
        ("Certainly, here is one sentence: A cat is furry.", "A cat is furry."),
        ("I'd be happy to help! A cat is furry.", "A cat is furry."),
        ("## Cat\n\n1. **Fur:** Cats have soft fur.\n2. Tails", "Cats have soft fur."),
        ("**Cat**\n---\nA cat has these:\n- pointed ears\n- a tail", "pointed ears."),
        ('Caption: "A cat naps. So sweet."', "A cat naps."),
        ("<think>Hm. Cats.</think>```\nA [cat](http://x.y) is \x1b[31mred", "A cat is red."),
        ("Well-groomed poodles are curly,", "Well-groomed poodles are curly."),
        ("猫很小。它有毛。", "猫很小。"),
        ("I'm sorry, but I can't see images. A cat is furry.", None),
        ("As an AI language model, I have no eyes.", None),
        ("I cannot help with that.", None),
        ("Sure! Here it is:", None),
        (" ... ", None),
    ],
)  # fmt: skip
def test_cleaning(reply, expected):
    assert cleaning.sentence(reply) == expected
    # A local model stops as soon as the sentence is settled; that must not change it.
    pieces = (reply[:n] for n in range(len(reply)) if reply[n] in " \n")
    early = next((piece for piece in pieces if cleaning.has_sentence(piece, "")), reply)
    assert cleaning.sentence(early) == expected


def test_only_what_is_new_is_asked(service, generate):
    cupl(f"{generate} --recipe base --samples 2")
    first = Path("bank.json").read_bytes()
    assert len(service.bodies) == 12 == len({body["seed"] for body in service.bodies})
    cupl("cache clear")
    cupl(f"{generate} --recipe base --samples 2 --offline")
    assert Path("bank.json").read_bytes() == first
    assert "6 replies are not in the cache" in refused(
        f"{generate} --recipe base --samples 3 --offline"
    )
    cupl(f"{generate} --recipe base --samples 3")
    Path("pets.txt").write_text("dog\ncat\nowl\n")
    cupl(f"{generate} --recipe base --samples 3")
    bank = prompt_bank.load("bank.json")
    assert len(service.bodies) == bank.sentence_count == bank.provenance.usage.requests == 27
    assert bank.classes[2].sentences[3].question == "Describe an owl:"
    cupl("cache clear --replies --yes")
    refused(f"{generate} --recipe base --samples 3 --offline")


def test_a_dry_run_and_a_cap(service, generate, monkeypatch):
    monkeypatch.setenv("CUPL_PRICE", "0 1000")
    plan = cupl(f"{generate} --recipe base --dry-run")
    assert "60 to make" in plan and "3,000 out" in plan and "3.0000" in plan and not service.bodies
    assert "35 to go" in refused(f"{generate} --recipe base --max_requests 25")
    assert len(service.bodies) == 25 and not Path("bank.json").exists()
    assert "35 to make, 25 in the cache" in cupl(f"{generate} --recipe base --dry_run")


def test_a_class_left_with_nothing_fails_by_name_within_a_bound(service, generate):
    service.answer = lambda body, _: (
        says("I cannot.") if "owl" in prompt_of(body) else describes(body)
    )
    for _ in range(2):
        assert "no usable sentence for 'owl'" in refused(f"{generate} --recipe single")
        assert len(service.bodies) == 1 + 6


def test_a_hand_edited_bank_stops_the_run_before_any_request(service, generate):
    cupl(f"{generate} --recipe single")
    Path("bank.json").write_text(Path("bank.json").read_text().replace("Reply", "Mine"))
    assert "edited by hand" in refused(f"{generate} --recipe base")
    assert len(service.bodies) == 2


def test_gptj_keeps_named_sentences_in_plain_characters(service, generate):
    service.answer = lambda body, _: says(
        ["Cats’ and owls\\u2019 eyes ★ glow.", "A scatter of bowls."][body["seed"] % 2]
    )
    cupl(f"{generate} --recipe gptj --like sun397")
    assert len(service.bodies) == 2 * 3 * 50 and service.bodies[0]["temperature"] == 0.3
    assert service.bodies[0]["prompt"] == "Describe what a cat looks like."
    assert set(texts_of("bank.json")["cat"]) == {"Cats' and owls' eyes glow."}


def test_meta_records_the_questions_that_the_llm_wrote(service, generate):
    written = "Sure:\n1. What colour is a CATEGORY?\n2. No slot.\n3. Describe the **<category>**."
    service.answer = lambda body, _: (
        says(written) if "farm pets" in prompt_of(body) else describes(body)
    )
    assert "--description" in refused(f"{generate} --recipe meta")
    cupl(f"{generate} --recipe meta --description 'farm pets' --samples 1")
    bank = prompt_bank.load("bank.json")
    assert bank.provenance.questions == ["What colour is a(n) {}?", "Describe the {}."]
    assert bank.classes[1].sentences[0].question == "What colour is an owl?"


def test_a_users_own_recipe(service, generate):
    Path("mine.yaml").write_bytes("\ufeffquestions:\r\n - Draw a(n) {}\r\nsamples: 1\r\n".encode())
    cupl(f"{generate} --recipe mine.yaml")
    assert sorted(map(prompt_of, service.bodies)) == ["Draw a cat", "Draw an owl"]
    for text, message in (
        ("question: []", "unknown key"),
        ("questions: [Hi]", "no {}"),
        ("[", "YAML"),
    ):
        Path("mine.yaml").write_text(text)
        assert message in refused(f"{generate} --recipe mine.yaml")


@pytest.mark.skipif(not Path("/usr/share/wordnet").exists(), reason="needs Debian's wordnet-base")
def test_wordnet_by_id_and_by_name():
    Path("c.txt").write_text("n02012849 crane\nOwl\nblotchy\ncobwebbed\nankle boots\n")
    cupl("generate --classes c.txt --recipe wordnet --output bank.json")
    crane, owl, blotchy, web, boots = (own[0] for own in texts_of("bank.json").values())
    assert crane.startswith("A crane is a large long-necked wading bird")
    assert owl.startswith("An Owl is a nocturnal bird") and blotchy.startswith("Blotchy means ")
    assert web.startswith("cobwebbed: A cobweb is") and boots.startswith("ankle boots: A boot is")
    cupl("generate --dataset imagenet1k --recipe wordnet --output bank.json")
    missiles = [c.sentences for c in prompt_bank.load("bank.json").classes if c.name == "missile"]
    assert len(missiles) == 2 and missiles[0] != missiles[1]
    Path("c.txt").write_text("owl\nzzyzx\n")
    assert "'zzyzx'" in refused("generate --classes c.txt --recipe wordnet --output bank.json")


def lists_features(body, _):
    if "in common" in prompt_of(body):
        return says("They are all things.")
    return says(
        "Here you go:\n" + "".join(f"- **Trait** {body['seed'] % p}\n" for p in (97, 89, 83))
    )


def test_a_hierarchy_resumes_to_the_same_tree(service, generate, tiny, monkeypatch):
    service.answer = lists_features
    Path("pets.txt").write_text("\n".join(f"kind{n}" for n in [*range(14), 3]))
    line = f"{generate} --recipe hierarchy --lambda 0.4 {tiny}"
    cupl(line)
    whole, asked = Path("bank.json").read_bytes(), len(service.bodies)
    bank = prompt_bank.load("bank.json")
    assert bank.hierarchy.base_weight == 0.4 and bank.provenance.clip["weights"]
    assert bank.classes[3] == bank.classes[14]
    assert bank.classes[0].sentences[0].text.startswith("kind0, which has trait ")
    assert all(bool(group.summary) == (len(group.classes) > 3) for group in bank.tree)
    for entry in bank.classes:
        assert len(entry.levels()) == 1 + sum(entry.name in group.classes for group in bank.tree)
    assert "They are all things." in cupl("show bank.json")

    monkeypatch.setenv("CUPL_CACHE_DIR", "second")
    for _ in range((asked - 1) // 9):
        refused(f"{line} --max_requests 9")
    cupl(line)
    assert Path("bank.json").read_bytes() == whole and len(service.bodies) == 2 * asked


@pytest.mark.parametrize(
    ("names", "reply", "levels"),
    [
        (["a"], "- fur", 1),
        (["a", "a"], "- fur", 1),
        (["a", "b"], "It has fur. It is small.", 2),
        (["aaa", "aaA", "aAa", "Aaa", "AAA"], "- fur", 2),  # One vector: no split separates them.
    ],
)
def test_a_hierarchy_always_ends(service, generate, tiny, names, reply, levels):
    service.answer = lambda *_: says(reply)
    Path("pets.json").write_text(json.dumps(names))
    cupl(f"{generate.replace('.txt', '.json')} --recipe hierarchy", tiny)
    first = prompt_bank.load("bank.json").classes[0]
    assert len(first.levels()) == levels and first.sentences[0].text.endswith(", which has fur")


def test_a_hierarchy_without_lists(service, generate, tiny):
    service.answer = lambda body, _: says(None if "unlike" in prompt_of(body) else "- fur")
    cupl(f"{generate} --recipe hierarchy", tiny)
    expected = texts_of("bank.json")
    cupl(f"{generate} --recipe descriptors --offline")
    assert texts_of("bank.json") == expected
    service.answer = lambda *_: says("Sorry, no.")
    assert "'cat', 'owl'" in refused(f"{generate} --recipe hierarchy --seed 1", tiny)
