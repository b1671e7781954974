"""The recipes, through a server on loopback."""

import json
from pathlib import Path

import pytest
from fake_service import describes, prompt_of, says
from helpers import cupl, refused, said, save_bank, texts_of

import prompt_bank
from cupl_plugin.generate import Reply, classes_of
from cupl_plugin.generate import generate as write_bank


@pytest.fixture
def generate(service):
    Path("pets.txt").write_text("cat\nowl\n")
    return f"generate --classes pets.txt {service.flags} --output bank.json"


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
    Path("bank.json").unlink()
    assert "27 replies are not" in refused(f"{generate} --recipe base --samples 3 --offline")


def test_a_dry_run_and_a_cap(service, generate, monkeypatch):
    monkeypatch.setenv("CUPL_PRICE", "0 1000")
    plan = cupl(f"{generate} --recipe base --dry-run")
    assert "60 to make" in plan and "3,000 out" in plan and "3.0000" in plan and not service.bodies
    assert "a question: Describe what a cat looks like:" in plan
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
    line = generate.replace("bank.json", "mine.yaml")
    assert "that this command reads" in refused(f"{line} --recipe mine.yaml --force")


def test_a_question_is_shown_before_anything_is_spent(service, generate):
    service.answer = lambda *_: (401, {})
    shown = refused(f"{generate} --recipe single")
    assert "2 classes: cat, owl" in shown
    assert shown.index("Describe what a cat looks like") < shown.index("wants a key")


def test_a_back_end_of_ones_own(generate):
    class Parrot:
        label, revision, identity, asked = "parrot", None, ["parrot"], 0

        def complete(self, requests, deliver, enough):
            for request in requests:
                self.asked += 1
                deliver(request, Reply(f"Polly says {request.prompt} {request.sample}."))

    parrot = Parrot()
    for output in ("a.json", "b.json"):
        settings = {"samples": 2, "questions": ["draw {}"]}
        write_bank(classes_of("pets.txt"), "full", parrot, output, **settings)
        assert texts_of(output)["owl"] == ["Polly says draw owl 0.", "Polly says draw owl 1."]
    assert parrot.asked == 4 and prompt_bank.load("b.json").provenance.llm == "parrot"


def test_contrast_mends_two_classes_of_a_bank(service):
    save_bank({"cat": ["A cat purrs."], "ketch": ["A boat."], "sloop": ["A boat."]})
    Path("pair.txt").write_text("sloop\nketch\n")
    replies = {
        "look like": "Unlike a {1}, a {0} has a tall sail.",
        "feature": "A {0} has a long white hull, while a {1} has a short one.",
        "photo": "A {0} is no {1}.",
    }

    def answer(body, _):
        (reply,) = (replies[words] for words in replies if words in prompt_of(body))
        return says(reply.format(*sorted(["sloop", "ketch"], key=prompt_of(body).index)))

    service.answer = answer
    line = f"generate --recipe contrast --classes pair.txt {service.flags} --output pair.json"
    cupl(f"{line} --samples 1")
    assert prompt_of(service.bodies[0]) == "What does a sloop look like, unlike these: ketch?"
    cupl("merge bank.json pair.json --output mended.json")
    assert len(service.bodies) == 6 and texts_of("mended.json") == {
        "cat": ["A cat purrs."],
        "ketch": ["A ketch has a tall sail.", "A ketch has a long white hull."],
        "sloop": ["A sloop has a tall sail.", "A sloop has a long white hull."],
    }
    service.answer = lambda *_: says("A ketch is no sloop.")
    assert "about 'ketch' names another class" in said(f"{line} --samples 1 --seed 1")
    assert texts_of("pair.json")["ketch"] == ["A ketch is no sloop."] * 3
    Path("pair.txt").write_text("sloop\n")
    assert "2 to 20" in refused(line)


@pytest.mark.skipif(not Path("/usr/share/wordnet").exists(), reason="needs Debian's wordnet-base")
def test_wordnet_by_id_and_by_name():
    Path("c.txt").write_text("n02012849 crane\nOwl\nblotchy\ncobwebbed\nankle boots\n")
    cupl("generate --classes c.txt --recipe wordnet --output bank.json")
    crane, owl, blotchy, web, boots = (own[0] for own in texts_of("bank.json").values())
    assert crane.startswith("A crane is a large long-necked wading bird")
    assert owl.startswith("An Owl is a nocturnal bird") and blotchy.startswith("Blotchy means ")
    assert web.startswith("cobwebbed: A cobweb is") and boots.startswith("ankle boots: A boot is")
    cupl("generate --dataset imagenet1k --recipe wordnet --output all.json")
    missiles = [c.sentences for c in prompt_bank.load("all.json").classes if c.name == "missile"]
    assert len(missiles) == 2 and missiles[0] != missiles[1]
    Path("c.txt").write_text("owl\nzzyzx\n")
    assert "'zzyzx'" in refused("generate --classes c.txt --recipe wordnet --output bank.json")


@pytest.mark.skipif(not Path("/usr/share/wordnet").exists(), reason="needs Debian's wordnet-base")
def test_wordnet_takes_the_senses_that_go_together():
    Path("c.txt").write_text("heron\nswift\nmartin\n")
    cupl("generate --classes c.txt --recipe wordnet --output bank.json")
    heron, swift, martin = (own[0] for own in texts_of("bank.json").values())
    assert "wading bird" in heron and "small bird" in swift and "swallows" in martin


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
    Path("bank.json").unlink()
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
