"""Runs at the same time, and teammates who have the bank but not the reply cache."""

import subprocess
import threading
from pathlib import Path

import pytest
from fake_service import describes, prompt_of, says
from helpers import cupl, texts_of


@pytest.fixture
def generate(service):
    Path("pets.txt").write_text("cat\nowl\n")
    return f"generate --classes pets.txt {service.flags} --output bank.json"


@pytest.fixture
def teammate(monkeypatch, service):
    """Each call moves to a machine with an empty cache, and gives the requests made until then."""

    def move():
        monkeypatch.setenv("CUPL_CACHE_DIR", f"cache-{len(list(Path().iterdir()))}")
        made, service.bodies = service.bodies, []
        return made

    return move


@pytest.mark.parametrize("first_is_killed", [False, True])
def test_two_runs_at_once_ask_each_question_once(service, generate, first_is_killed):
    asking, go_on = threading.Event(), threading.Event()

    def slow(body, _):
        asking.set()
        go_on.wait()
        return describes(body)

    service.answer = slow
    line = f"cupl {generate} --recipe base"
    first = subprocess.Popen(line.split())
    second = None
    try:
        assert asking.wait(120)
        other = line.replace("bank.json", "other.json")
        second = subprocess.Popen(other.split(), stderr=subprocess.PIPE, text=True)
        assert any("Waiting for another run" in said for said in second.stderr)
        if first_is_killed:
            first.kill()
    finally:
        go_on.set()
    second.communicate()
    assert second.returncode == 0 and (first.wait() == 0) != first_is_killed
    assert len(service.bodies) == 60 + first_is_killed
    assert first_is_killed or texts_of("bank.json") == texts_of("other.json")
    assert not list(Path(".cache/claims").glob("*.cupl-claim"))


@pytest.mark.parametrize("force", ["", "--force"])
def test_a_teammate_pays_only_for_what_the_bank_lacks(generate, teammate, force):
    line = f"{generate} --recipe base {force}"
    cupl(f"{line} --samples 2")
    first = Path("bank.json").read_bytes()
    assert len(teammate()) == 12
    cupl(f"{line} --samples 2 --offline")
    assert Path("bank.json").read_bytes() == first
    Path("pets.txt").write_text("dog\ncat\nowl\n")
    assert "6 to make, 12 in the cache" in cupl(f"{line} --samples 2 --dry_run")
    cupl(f"{line} --samples 2")
    assert ["dog" in prompt_of(body) for body in teammate()] == [True] * 6
    cupl(f"{line} --samples 3")
    grown = Path("bank.json").read_bytes()
    assert len(teammate()) == 9
    Path("bank.json").unlink()
    cupl(f"{line} --samples 3")
    assert Path("bank.json").read_bytes() == grown


def test_more_samples_repeat_none_of_the_banks_top_ups(service, generate, teammate):
    service.answer = lambda body, _: describes(body) if body["seed"] % 4 else says("I cannot.")
    seeds = []
    for samples in (3, 5, 8):
        cupl(f"{generate} --recipe base --samples {samples}")
        seeds += [body["seed"] for body in teammate()]
        assert len(set(texts_of("bank.json")["cat"])) == 3 * samples
    assert len(seeds) == len(set(seeds)) > 48


@pytest.mark.parametrize(
    "change",
    ["--seed 1", "--temperature 0.5", "--max_tokens 60", "--llm openai:other", "--subject 'my {}'",
     "--endpoint completions"],
)  # fmt: skip
def test_a_bank_stands_in_only_for_the_same_requests(generate, teammate, change):
    cupl(f"{generate} --recipe single")
    teammate()
    cupl(f"{generate} --recipe single {change}")
    assert len(teammate()) == 2


def writes_anything(body, _):
    if "CATEGORY" in prompt_of(body):
        return says("1. What colour is a CATEGORY?\n2. Describe the CATEGORY.")
    if "five visual features" in prompt_of(body):
        return says("".join(f"- trait {body['seed'] % p}\n" for p in (97, 89, 83)))
    return says(f"A cat, number {body['seed']}, or an owl or a dog." if body["seed"] % 3 else "So.")


@pytest.mark.parametrize(
    "recipe", ["gptj --samples 3", "meta --description pets", "descriptors", "hierarchy"]
)
def test_that_holds_for_every_method(service, generate, teammate, tiny, recipe):
    service.answer = writes_anything
    line = f"{generate} --recipe {recipe} {tiny}"
    if recipe == "hierarchy":
        Path("pets.txt").write_text("".join(f"kind{n}\n" for n in range(9)))
    cupl(line)
    first = Path("bank.json").read_bytes()
    teammate()
    cupl(line)
    assert not teammate() and Path("bank.json").read_bytes() == first
    if recipe != "hierarchy":  # There, a new class changes the groups.
        Path("pets.txt").write_text("cat\nowl\ndog\n")
        cupl(line)
        assert {"dog" in prompt_of(body) for body in teammate()} == {True}
