"""A key goes only where its owner sent it, and reaches no file or message."""

from pathlib import Path

import pytest
from fake_service import FakeService, describes, fails, says
from helpers import cupl, refused

import prompt_bank
from cupl_plugin.generate.backends import access

KEY, OTHER_KEY = "sk-test-0123456789abcdef", "other-0123456789abcdef"
ACCOUNT = [f"Bearer {KEY}", "org-1", "proj-1"]
LINE = "generate --classes pets.txt --recipe single --llm openai:fake --output bank.json"


@pytest.fixture(autouse=True)
def openai(monkeypatch):
    """A second server, which stands in for OpenAI."""
    Path("pets.txt").write_text("cat\nowl\n")
    secrets = {"OPENAI_API_KEY": KEY, "OPENAI_ORG_ID": "org-1", "OPENAI_PROJECT_ID": "proj-1"}
    for name, value in (secrets | {"OTHER_KEY": OTHER_KEY}).items():
        monkeypatch.setenv(name, value)
    with FakeService() as running:
        monkeypatch.setattr(access, "OPENAI_URL", running.url)
        yield running


def received(server):
    names = ["Authorization", "OpenAI-Organization", "OpenAI-Project"]
    (values,) = {tuple(headers[name] for name in names) for headers in server.headers}
    return list(values)


def stored():
    return b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize("named", [False, True])
def test_openai_gets_the_key_and_the_account(openai, named):
    cupl(LINE, *["--base_url", f"{openai.url}/"] * named)
    assert received(openai) == ACCOUNT


@pytest.mark.parametrize("named", [False, True])
def test_so_does_the_address_in_the_same_environment(service, monkeypatch, named):
    monkeypatch.setenv("OPENAI_BASE_URL", service.url)
    cupl(LINE, *["--base_url", service.url] * named)
    assert received(service) == ACCOUNT


def test_another_server_gets_nothing(service):
    cupl(f"{LINE} --base_url {service.url}")
    assert received(service) == [None] * 3


def test_another_path_on_the_same_server_gets_nothing(service, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", service.url)
    cupl(f"{LINE} --base_url {service.url}/tenant")
    assert received(service) == [None] * 3


def test_another_server_gets_the_variable_that_is_named(service):
    cupl(f"{LINE} --base_url {service.url} --api_key_env OTHER_KEY")
    assert received(service) == [f"Bearer {OTHER_KEY}", None, None]


def test_a_refusal_says_which_variable_counts(service, openai):
    service.answer = openai.answer = lambda *_: fails(401, f"Neither {KEY} nor another")
    other = f"{LINE} --base_url {service.url}"
    messages = {
        "refused the key in OPENAI_API_KEY": refused(LINE),
        "name this server's variable with --api_key_env": refused(other),
        "refused the key in OTHER_KEY": refused(f"{other} --api_key_env OTHER_KEY"),
        "is not set": refused(f"{other} --api_key_env ABSENT"),
        "not the key itself": refused(f"{other} --api_key_env {KEY}"),
    }
    assert all(cause in message and KEY not in message for cause, message in messages.items())
    assert len(service.bodies) == 2


def test_without_a_key_only_a_dry_run_works(openai, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-“pasted”")
    assert "characters that no key has" in refused(LINE)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "set OPENAI_API_KEY" in refused(LINE)
    assert "2 to make" in cupl(f"{LINE} --dry_run") and not openai.bodies


def test_a_redirect_takes_secrets_only_to_the_same_server(service, openai):
    def moved(body, path):
        onward = service.url if "moved" in path else f"{openai.url}/moved"
        return 307, {}, {"Location": f"{onward}/chat/completions"}

    openai.answer = moved
    cupl(LINE)
    assert len(openai.bodies) == 4 and received(openai) == ACCOUNT
    assert received(service) == [None] * 3


def test_the_proxy_of_the_environment_is_used(service, openai, monkeypatch):
    paths = set()
    service.answer = lambda body, path: paths.add(path) or describes(body)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", service.url.replace("http:", "gopher:"))
    assert "check the proxy" in refused(LINE)
    monkeypatch.setenv("http_proxy", service.url.removesuffix("/v1"))
    cupl(LINE)
    assert paths == {f"{openai.url}/chat/completions"} and not openai.bodies


def test_no_key_or_address_reaches_a_file(service):
    secrets = [OTHER_KEY, "in-the-query", "in-the-address"]
    service.answer = lambda *_: says(f"Your keys are {' and '.join(secrets)}.")
    url = f"{service.url}?key=in-the-query".replace("//", "//me:in-the-address@")
    cupl(f"{LINE} --api_key_env OTHER_KEY --base_url {url}")
    assert b"Your keys are [key] and [key] and [key]." in stored()
    assert not any(secret.encode() in stored() for secret in [*secrets, "127.0.0.1"])


@pytest.mark.parametrize("path", ["../home/x/m.gguf", "/home/x/m.gguf", r"C:\Users\x\m.gguf"])
def test_a_models_path_stays_out_of_the_bank(openai, path):
    cupl(LINE, "--llm", f"openai:{path}")
    assert prompt_bank.load("bank.json").provenance.llm == "openai:m.gguf"
    assert openai.bodies[0]["model"] == path


@pytest.mark.parametrize(
    "slip", [("/v1", "o/v1"), ("/v1", "99/v1"), ("http://", ""), ("//", "//[")]
)
def test_a_mistyped_address_is_refused(service, monkeypatch, slip):
    url = service.url.replace(*slip)
    assert f"--base_url {url!r} is no address" in refused(LINE, "--base_url", url)
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert f"OPENAI_BASE_URL {url!r} is no address" in refused(LINE)
