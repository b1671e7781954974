"""Where requests go, and which secrets may go with them."""

import os
import re
from urllib.parse import parse_qsl, urlsplit

from cupl_plugin.settings import LlmSpec
from prompt_bank import CuplError
from prompt_bank.privacy import public_url

OPENAI_URL = "https://api.openai.com/v1"
OPENAI_KEY = "OPENAI_API_KEY"
_SECRET = re.compile("key|token|secret|sig|code|auth|pass", re.I)
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


def _place(url: str) -> tuple[str, str, int, str] | None:
    """The scheme, host, port and path, if it is an address."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError):
        return None
    if not parts.hostname or not url.isprintable() or " " in url:
        return None
    return parts.scheme, parts.hostname, port, parts.path.rstrip("/")


def is_openai_account(base_url: str | None) -> bool:
    """Whether the owner of the OPENAI_ variables meant them for this server."""
    meant = {_place(OPENAI_URL), _place(os.environ.get("OPENAI_BASE_URL", ""))} - {None}
    return not base_url or _place(base_url) in meant


class Access:
    def __init__(self, spec: LlmSpec) -> None:
        url = spec.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
        self.address = public_url(url.rstrip("/"))
        if not (place := _place(url)):
            source = "--base_url" if spec.base_url else "OPENAI_BASE_URL"
            shown = self.address.rpartition("@")[2]
            raise CuplError(f"{source} {shown!r} is no address like http://HOST:PORT/v1")
        if spec.api_key_env and not re.fullmatch(r"[A-Za-z_]\w{0,60}", spec.api_key_env, re.A):
            raise CuplError("--api_key_env takes a variable's name, not the key itself")
        base, mark, query = url.partition("?")
        self._base, self._query, self._server = base.rstrip("/"), mark + query, place[:3]
        self._needs_key = bool(spec.api_key_env) or place == _place(OPENAI_URL)
        self._asked_for = spec.api_key_env
        owner = is_openai_account(spec.base_url)
        self.variable = spec.api_key_env or (OPENAI_KEY if owner else None)
        self._key = os.environ.get(self.variable or "", "").strip()
        account = {header: os.environ.get(name, "").strip() for header, name in _ACCOUNT.items()}
        self._account = {header: value for header, value in account.items() if owner and value}
        in_query = [value for name, value in parse_qsl(query) if _SECRET.search(name)]
        self._secrets = [self._key, urlsplit(url).password or "", *in_query]
        self._secrets.append(os.environ.get(OPENAI_KEY, "").strip())

    def url(self, path: str) -> str:
        return self._base + path + self._query

    def headers(self) -> dict[str, str]:
        if self._needs_key and not self._key:
            if self._asked_for:  # Not repeated: it may be a key that looks like a name.
                raise CuplError("the variable that --api_key_env names is not set")
            raise CuplError(f"set {OPENAI_KEY}, or name another server with --base_url")
        headers = self._account | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise CuplError(f"{self.variable} or its account holds characters that no key has")
        return headers

    def withheld_from(self, url: str) -> list[str]:
        """The headers that may not follow a redirect to `url`."""
        place = _place(url)
        return [] if place and place[:3] == self._server else ["Authorization", *_ACCOUNT]

    def refusal(self) -> str:
        """What a 401 means here."""
        if self._key:
            return f"it refused the key in {self.variable} (--api_key_env names another variable)"
        if self.variable:
            return f"it wants a key: set {self.variable}, or name a variable with --api_key_env"
        return (
            f"it wants a key, and {OPENAI_KEY} goes only to OpenAI or OPENAI_BASE_URL: "
            "name this server's variable with --api_key_env"
        )

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def scrubbed(self, text: str) -> str:
        """Some servers repeat the key. A short one is a stand-in, and may be an ordinary word."""
        for secret in self._secrets:
            text = text.replace(secret, "[key]") if len(secret) >= 8 else text
        return text.encode(errors="replace").decode()
