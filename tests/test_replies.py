"""Only a real answer is banked, and neither an outage nor damage is remembered."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from fake_service import describes, fails, prompt_of, says
from helpers import cupl, refused, texts_of

import prompt_bank
from cupl_plugin.generate import LlmSpec, classes_of
from cupl_plugin.generate import generate as write_bank
from cupl_plugin.generate.backends import backend_for

OUTAGE = Path(__file__).with_name("stored") / "1" / "outage"
HOLLOW = {
    "no choices": (200, {"choices": []}),
    "null choices": (200, {"choices": None}),
    "an error in the choice": says("A cat is grey. It", "error", error={"message": "Upstream"}),
    "an error as the finish": says("A cat is gr", "error"),
    "an error at the top": (200, {"error": {"message": "Overloaded", "code": 502}}),
}
UNUSABLE = {
    "no content": says(None),
    "half a sentence": says("A cat is a", "length"),
    "half a sentence that could pass": says("A cat is a small grey", "length"),
}


@pytest.fixture
def generate(service):
    Path("pets.txt").write_text("cat\nowl\n")
    return f"generate --classes pets.txt --recipe base {service.flags} --output bank.json"


def assert_whole(count):
    texts = sum(texts_of("bank.json").values(), [])
    assert len(texts) == len(set(texts)) == count and all(t.startswith("Reply ") for t in texts)


def change_replies(statement):
    with closing(sqlite3.connect(".cache/replies.sqlite")) as database, database:
        database.execute(statement)


@pytest.mark.parametrize("kind", HOLLOW | UNUSABLE)
def test_a_passing_fault_is_retried_and_never_banked(service, generate, kind):
    fault = (HOLLOW | UNUSABLE)[kind]
    service.answer = lambda body, _: fault if len(service.bodies) in (1, 2, 9) else describes(body)
    cupl(f"{generate} --samples 2 --concurrency 1")
    first = Path("bank.json").read_bytes()
    assert_whole(12)
    cupl(f"{generate} --samples 2")
    assert len(service.bodies) == 15 and Path("bank.json").read_bytes() == first


@pytest.mark.parametrize("samples", [1, 4])
@pytest.mark.parametrize("kind", HOLLOW | UNUSABLE)
def test_an_outage_is_not_remembered(service, generate, kind, samples):
    service.answer = lambda *_: (HOLLOW | UNUSABLE)[kind]
    cause = "did not answer with a completion" if kind in HOLLOW else "no usable sentence"
    assert cause in refused(f"{generate} --samples {samples}")
    service.answer = describes
    cupl(f"{generate} --samples {samples}")
    assert_whole(6 * samples)


def test_a_question_that_an_outage_left_short_is_filled_later(service, generate):
    service.answer = lambda body, _: says("") if len(service.bodies) > 11 else describes(body)
    cupl(f"{generate} --samples 2 --concurrency 1")
    assert_whole(11)
    service.answer = describes
    cupl(f"{generate} --samples 2")
    assert_whole(12)


def test_replies_that_all_run_out_of_tokens_are_not_topped_up(service, generate):
    service.answer = lambda *_: says("A tench is a", "length")
    assert "raise --max_tokens" in refused(generate) and len(service.bodies) == 60


def test_a_sample_that_llama_cpp_can_never_return_is_replaced(service, generate):
    broken = fails(500, "Failed to parse input at pos 0: A cat is a sm\ufffd", type="server_error")
    service.answer = lambda body, _: broken if body == service.bodies[0] else describes(body)
    cupl(f"{generate} --samples 2")
    assert_whole(12)
    assert len(service.bodies) == 13


def test_a_bad_key_inside_a_200_is_not_retried(service, generate):
    service.answer = lambda *_: fails(200, "No such user", code=401)
    assert "wants a key" in refused(generate) and len(service.bodies) == 1


@pytest.mark.parametrize(
    ("reply", "sentence"),
    [
        ("So I need to describe it.\n</think>\nA tench is green.", "A tench is green."),
        ("A tench. It swims.\n</think>\n\nA tench is green.", "A tench is green."),
        ("A heron is a grey bird with\nlong legs.", "A heron is a grey bird with long legs."),
    ],
)
def test_the_answer_is_banked_whole_and_alone(service, generate, reply, sentence):
    service.answer = lambda *_: says(reply)
    cupl(f"{generate} --samples 1")
    assert texts_of("bank.json")["cat"] == [sentence] * 3 and len(service.bodies) == 6


@pytest.mark.parametrize(
    "damage", ["text = 'Rfply' || text", "text = x'ff00'", "text = NULL", "truncated = 1"]
)
def test_a_damaged_reply_is_asked_again(service, generate, damage):
    cupl(f"{generate} --samples 2")
    first = Path("bank.json").read_bytes()
    change_replies(f"UPDATE replies SET {damage} WHERE rowid = 1")
    cupl(f"{generate} --samples 2")
    assert len(service.bodies) == 12 and Path("bank.json").read_bytes() == first
    Path("bank.json").unlink()
    assert "1 replies are not in the cache" in refused(f"{generate} --samples 2 --offline")
    cupl(f"{generate} --samples 2")
    assert len(service.bodies) == 13 and Path("bank.json").read_bytes() == first


def test_a_cache_that_is_no_database_stops_the_run_unharmed(service, generate):
    Path(".cache").mkdir()
    Path(".cache/replies.sqlite").write_text("not a database " * 100)
    assert "move it away" in refused(generate) and not service.bodies
    assert Path(".cache/replies.sqlite").read_text().startswith("not a database")


def released(service, names, **settings):
    """Generate from this server, as if it were at the address that the stored files came from."""
    backend = backend_for(LlmSpec("openai:fake", service.url), "chat", None)
    backend.identity[1] = (OUTAGE / "address.txt").read_text().strip()
    Path("pets.txt").write_text(names.replace(" ", "\n"))
    bank = write_bank(classes_of("pets.txt"), "single", backend, "bank.json", **settings)
    return texts_of("bank.json"), bank


@pytest.mark.parametrize("with_bank", [False, True])
def test_a_released_cache_keeps_its_good_replies_and_loses_its_bad_ones(service, with_bank):
    """The first release stored these: the ant's are good, and each of the others has a fault."""
    Path(".cache").mkdir()
    shutil.copy(OUTAGE / "replies.sqlite", ".cache")
    if with_bank:
        shutil.copy(OUTAGE / "bank.json", ".")
    texts, _ = released(service, "ant bee cod doe eel fox gnu", samples=2)
    asked = sorted(prompt_of(body).split()[3] for body in service.bodies)
    assert asked == ["cod", "doe", "gnu", "gnu"]
    assert texts["ant"] == ["An ant is small.", "An ant on a green leaf."]
    assert texts["bee"] == ["A bee is striped."] * 2  # After an empty reply, topped up then.
    assert texts["cod"][0] == "A cod is brown." and texts["cod"][1].startswith("Reply")  # Cut.
    assert texts["doe"][0] == "A doe is slim." and texts["doe"][1].startswith("Reply")  # An error.
    assert texts["eel"] == ["An eel is long."] * 2  # After its thinking.
    assert texts["fox"] == ["A fox is red with a white tip."] * 2  # On two lines.
    assert [text[:5] for text in texts["gnu"]] == ["Reply"] * 2  # Nothing but empty choices.


def test_a_released_bank_stands_in_for_its_cache(service):
    shutil.copy(OUTAGE / "bank.json", ".")
    before, usage = texts_of("bank.json"), prompt_bank.load("bank.json").provenance.usage
    texts, _ = released(service, "ant bee cod doe eel fox hen", samples=2)
    assert len(service.bodies) == 2 and texts == before | {"hen": texts["hen"]}
    texts, bank = released(service, "ant bee cod doe eel fox hen", samples=3)
    assert len(service.bodies) == 9 and all(texts[name][:2] == before[name] for name in before)
    assert bank.provenance.usage.requests == usage.requests + 9


def test_offline_goes_without_the_top_ups_that_it_cannot_ask_for(service, generate):
    service.answer = lambda body, _: (
        says("No I cannot.") if not service.bodies[1:] else describes(body)
    )
    assert "1 to go" in refused(f"{generate} --samples 2 --max_requests 12")
    cupl(f"{generate} --samples 2 --offline")
    assert_whole(11)
