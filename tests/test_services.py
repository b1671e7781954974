"""Servers that refuse, fail and differ, and runs that are killed."""

import asyncio
import random
import shlex
import socket
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from fake_service import describes, fails, prompt_of, says
from helpers import cupl, refused, said

import prompt_bank
from cupl_plugin.generate.backends import service as service_module


@pytest.fixture
def generate(service):
    Path("pets.txt").write_text("cat\nowl\n")
    return f"generate --classes pets.txt --recipe base {service.flags} --output bank.json"


def unsupported(name):
    return fails(400, f"Unsupported parameter: '{name}'", param=name)


def current_openai(body, _):
    for name in {"n", "stop", "max_tokens"} & set(body) | {k for k in body if body[k] is None}:
        return unsupported(name)
    if "temperature" in body and body.get("reasoning_effort") != "none":
        return unsupported("temperature")
    return describes(body)


def always_reasoning(body, _):
    for name in {"reasoning_effort", "temperature", "max_tokens"} & set(body):
        return unsupported(name)
    return describes(body) if body["max_completion_tokens"] > 500 else says("", "length")


def ollama(body, _):
    return describes(body) if "max_tokens" in body else says("Reply upon reply. " * 200, tokens=800)


def strict(body, _):
    for name in set(body) - {"model", "messages", "temperature", "max_tokens"}:
        return 422, {"detail": f"Extra inputs are not permitted: {name}"}
    return fails(400, "System role not supported") if len(body["messages"]) > 1 else describes(body)


def minimal_at_least(body, _):
    if body.get("reasoning_effort") == "none":
        message = "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
        return fails(400, message, param="reasoning_effort")
    if "temperature" in body:
        return unsupported("temperature")
    return describes(body) if "reasoning_effort" in body else says("", "length")


def limit_reached(body, _):
    message = "Could not finish the message because max_tokens or model output limit was reached."
    return describes(body) if body["max_completion_tokens"] > 500 else fails(400, message)


def thinks_inline(body, _):
    thinking = body.get("chat_template_kwargs", {}).get("enable_thinking", True)
    return says("<think>\nA fish. Let me see", "length") if thinking else describes(body)


def always_thinks(body, _):
    """Its template opens the thinking, and it has no switch."""
    if set(body) & {"reasoning_effort", "chat_template_kwargs"}:
        return fails(400, "Bad request")
    if body["max_completion_tokens"] < 500:
        return says("Okay, the user wants a description. It is", "length")
    return says(f"It is a pet.\n</think>\nReply {body['seed']}.")


def thinks_unseen(body, _):
    status, answer = describes(body)
    thought = 0 if "reasoning_effort" in body else 30
    answer["usage"]["completion_tokens_details"] = {"reasoning_tokens": thought}
    return status, answer


def base_model(body, path):
    return fails(400, "This model has no chat template") if "chat" in path else describes(body)


@pytest.mark.parametrize(
    ("answer", "finally_sent"),
    [
        (current_openai, {"temperature": 0.99, "reasoning_effort": "none"}),
        (always_reasoning, {"max_completion_tokens": 4146}),
        (ollama, {"max_tokens": 50}),
        (strict, {"max_tokens": 50, "temperature": 0.99}),
        (base_model, {"max_tokens": 50}),
        (minimal_at_least, {"reasoning_effort": "minimal", "max_completion_tokens": 50}),
        (limit_reached, {"max_completion_tokens": 4146}),
        (thinks_inline, {"chat_template_kwargs": {"enable_thinking": False}}),
        (always_thinks, {"max_completion_tokens": 4146}),
        (thinks_unseen, {"reasoning_effort": "none"}),
    ],
)
def test_each_kind_of_server_works_with_the_defaults(service, generate, answer, finally_sent):
    service.answer = answer
    cupl(generate)
    bank = prompt_bank.load("bank.json")
    assert bank.sentence_count == 60 and len(service.bodies) <= 66
    assert all(s.text.startswith("Reply ") for entry in bank.classes for s in entry.sentences)
    assert finally_sent.items() <= service.bodies[-1].items()
    dropped = bank.provenance.settings.get("refused_by_service", [])
    assert ("temperature" in dropped) == (answer in (always_reasoning, minimal_at_least))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (fails(401, "Who are you?"), "wants a key"),
        (fails(404, "The model `fake` does not exist", code="model_not_found"), "'fake'"),
        (fails(429, "Pay up", code="insufficient_quota"), "quota is used up"),
        ((200, "<html>"), "did not answer with a completion"),
    ],
)
def test_a_hopeless_run_stops_at_once(service, generate, answer, cause):
    service.answer = lambda *_: answer
    message = refused(generate)
    assert cause in message and len(service.bodies) == 1


def test_a_quota_that_ends_midway_loses_no_reply(service, generate):
    left = threading.Semaphore(20)

    def metered(body, _):
        if not left.acquire(blocking=False):
            return fails(429, "Pay up", type="insufficient_quota")
        time.sleep(0.1)
        return describes(body)

    service.answer = metered
    assert "quota" in refused(generate)
    assert "20 in the cache" in cupl(f"{generate} --dry_run")


@pytest.mark.parametrize(
    "blocked",
    [
        fails(400, "Filtered", code="content_filter"),
        fails(403, "This model requires moderation. Your input was flagged", code=403),
        says("A cat is a", "content_filter"),
    ],
)
def test_a_filtered_class_fails_by_name_and_the_rest_is_kept(service, generate, blocked):
    service.answer = lambda body, _: blocked if "cat" in prompt_of(body) else describes(body)
    assert "no usable sentence for 'cat'." in refused(generate)
    Path("pets.txt").write_text("owl\n")
    cupl(f"{generate} --offline")
    assert all("reasoning_effort" not in body for body in service.bodies)


def test_no_server(generate, service):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "no answer" in refused(generate.replace(service.url, url))


@pytest.mark.parametrize("pause", ["121", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_long_pause_is_waited_out(service, generate, monkeypatch, pause):
    monkeypatch.setattr(service_module, "_LONGEST_WAIT", 0.01)
    later = (*fails(429, "Later"), {"Retry-After": pause})
    service.answer = lambda body, _: later if len(service.bodies) == 1 else describes(body)
    assert "asks for a pause" in said(generate)
    assert prompt_bank.load("bank.json").sentence_count == 60


def test_an_address_keeps_its_query(service, generate):
    paths = set()
    service.answer = lambda body, path: paths.add(path) or describes(body)
    cupl(generate.replace("/v1", "/openai/deployments/x/?api-version=2024-10-21"))
    assert paths == {"/openai/deployments/x/chat/completions?api-version=2024-10-21"}


def test_rate_limits_slow_the_run_down(service, generate):
    seats, waiting, crowds = threading.Semaphore(4), set(), []

    def limited(body, _):
        waiting.add(body["seed"])
        if not seats.acquire(blocking=False):
            return fails(429, "Slow down")
        time.sleep(0.05)
        crowds.append(len(waiting))
        waiting.discard(body["seed"])
        seats.release()
        return describes(body)

    service.answer = limited
    cupl(f"{generate} --samples 40 --concurrency 64")
    assert prompt_bank.load("bank.json").sentence_count == 240
    assert max(crowds[120:]) < 16  # Unchecked, all 64 would be knocking.


def test_it_runs_inside_an_event_loop(generate):
    async def notebook():
        cupl(generate)

    asyncio.run(notebook())
    assert prompt_bank.load("bank.json").sentence_count == 60


def test_a_bad_server_and_kills_repeat_only_requests_in_flight(service, generate):
    dice, answered, concurrency, kills = random.Random(0), [], 4, 4

    def flaky(body, _):
        roll = dice.random()
        if roll < 0.2:
            return fails(429 if roll < 0.1 else 503, "Later")
        if roll < 0.22:
            time.sleep(1.5)
            return fails(504, "Nobody is waiting any more")
        answered.append(body["seed"])
        return says(None) if body["seed"] % 9 == 0 else describes(body)

    service.answer = flaky
    line = f"{generate} --samples 30 --concurrency {concurrency} --timeout 1"
    for _ in range(kills):
        goal, run = (
            len(answered) + dice.randint(5, 35),
            subprocess.Popen(["cupl", *shlex.split(line)]),
        )
        while len(answered) < goal and run.poll() is None:
            time.sleep(0.001)
        run.kill()
        run.wait()
    cupl(line)
    assert prompt_bank.load("bank.json").sentence_count == 180
    assert sum(times - 1 for times in Counter(answered).values()) <= kills * concurrency
