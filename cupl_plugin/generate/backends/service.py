"""The one place that talks to the openai package: OpenAI, or any compatible server."""

import asyncio
import os
import re
import time
from collections import deque
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import urlsplit

from cupl_plugin.generate.backends.dialect import Dialect
from cupl_plugin.generate.llm import Deliver, Enough, LlmSpec, Reply, Request
from prompt_bank import CuplError
from prompt_bank.git import without_credentials

OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_CONCURRENCY = 16
_NO_QUOTA = "insufficient_quota"
_FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")
_RETRIES = 14  # Enough to outlast a limit that is counted by the minute.
_GRACE_SECONDS = 5


class _Window:
    """How many requests may be in flight: halved by a rate limit, regrown by successes."""

    def __init__(self, most: int) -> None:
        self.most, self.size = most, float(min(most, DEFAULT_CONCURRENCY))
        self.last_cut, self.successes = 0.0, 0

    def limited(self) -> None:
        if time.monotonic() - self.last_cut > 0.25:  # One burst of 429s is one signal.
            self.size, self.last_cut = max(1, self.size / 2), time.monotonic()

    def succeeded(self) -> None:
        self.successes += 1
        self.size = min(self.most, self.size + (1 / self.size if self.last_cut else 1))


class Service:
    revision: str | None = None

    def __init__(self, model: str, spec: LlmSpec, first_endpoint: str) -> None:
        self.model, self.spec = model, spec
        self.url = (spec.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).rstrip("/")
        if not re.match(r"https?://[^/\s]", self.url):
            raise CuplError("--base_url must start with http:// or https://")
        self.address = without_credentials(self.url).partition("?")[0]
        # llama.cpp names a model by its file's path.
        self.label = f"openai:{os.path.basename(model) if os.path.isabs(model) else model}"
        endpoint = spec.endpoint or first_endpoint
        # The address counts, because a local server answers to any model name.
        self.identity: list[str | None] = ["openai", self.address, model, endpoint]
        self.dialect = Dialect(endpoint == "chat", may_switch_endpoint=not spec.endpoint)
        self.window = _Window(spec.concurrency or DEFAULT_CONCURRENCY)
        self.key = os.environ.get("OPENAI_API_KEY", "").strip()
        self.reached = False

    def _scrubbed(self, text: str) -> str:
        """Some servers repeat the key. A short one is a stand-in, and may be an ordinary word."""
        for secret in (self.key, urlsplit(self.url).password or ""):
            text = text.replace(secret, "[key]") if len(secret) >= 8 else text
        return text.encode(errors="replace").decode()

    async def _watch(self, response: Any) -> None:
        self.reached = True
        if response.status_code == 429:
            if _NO_QUOTA.encode() in await response.aread():
                response.headers["x-should-retry"] = "false"  # It never clears.
            else:
                self.window.limited()

    def _client(self, tls: Any) -> Any:
        import openai

        return openai.AsyncOpenAI(
            api_key=self.key or "none",
            base_url=self.url,
            timeout=self.spec.timeout,
            max_retries=_RETRIES,
            http_client=openai.DefaultAsyncHttpxClient(
                verify=tls, event_hooks={"response": [self._watch]}
            ),
        )

    def _failure(self, error: Any) -> CuplError:
        status, body = getattr(error, "status_code", None), getattr(error, "body", None)
        detail = body.get("message") if isinstance(body, dict) else None
        causes = {
            401: "it refused the key in OPENAI_API_KEY",
            403: f"the key may not use {self.model!r}",
            404: f"it does not know the model {self.model!r}, or this address",
            429: "the quota is used up" if _NO_QUOTA in str(body) else "rate limited",
        }
        cause = causes.get(status or 0, f"HTTP {status}" if status else "no answer")
        said = self._scrubbed(str(detail or error))[:500]
        return CuplError(f"{self.address}: {cause} ({said}). Replies so far are kept")

    def _read(self, answer: Any, request: Request, dialect: Dialect) -> Reply:
        try:
            choice = (answer["choices"] or [{}])[0]
            text = (choice.get("message") or {}).get("content") or choice.get("text") or ""
            usage = answer.get("usage") or {}
            counts = [int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens")]
            text = self._scrubbed(text)
        except (KeyError, TypeError, AttributeError, ValueError):
            said = self._scrubbed(str(answer))[:200]
            raise CuplError(f"{self.address} did not answer with a completion: {said}") from None
        truncated = choice.get("finish_reason") == "length"
        if self.dialect == dialect:
            self.dialect = dialect.after_reply(request, not text.strip(), truncated, counts[1])
        ignored = " ".join(sorted(dialect.refused & {"temperature", "seed"}))
        return Reply(text, counts[0], counts[1], truncated, ignored)

    async def _ask(self, client: Any, request: Request) -> Reply | None:
        """None if others got through a rate limit while this did not: it can wait its turn."""
        import openai

        while True:
            dialect, successes = self.dialect, self.window.successes
            # Until the server has answered once, a dead address should not take minutes to show.
            options = {} if self.reached else {"max_retries": 2}
            try:
                body = dialect.body(self.model, request)
                answer = await client.post(dialect.path, body=body, cast_to=object, options=options)
                return self._read(answer, request, dialect)
            except openai.APIStatusError as error:
                if error.code in _FILTERED:  # One class's name must not hold up the others.
                    return Reply("", 0, 0)
                status = error.status_code
                limited = status == 429 and _NO_QUOTA not in str(error.body)
                if limited and self.window.successes > successes:
                    return None
                if options and (limited or status >= 500):
                    continue
                better = dialect.after_refusal(status, error.param or "", str(error.body))
                if better is None:
                    raise self._failure(error) from None
                self.dialect = better if self.dialect == dialect else self.dialect
            except CuplError:
                raise
            except (openai.OpenAIError, ValueError) as error:
                raise self._failure(error) from None

    async def _run(self, requests: Sequence[Request], deliver: Deliver) -> None:
        import httpx2

        queue, busy, stopping = deque(requests), 0, False

        async def ask_next(client: Any) -> None:
            request = queue.popleft()
            if reply := await self._ask(client, request):
                deliver(request, reply)
                self.window.succeeded()
            else:
                queue.appendleft(request)

        async def work(client: Any) -> None:
            nonlocal busy
            while queue and not stopping:
                if busy >= self.window.size:
                    await asyncio.sleep(0.02)
                    continue
                busy += 1
                await ask_next(client)
                busy -= 1

        async with AsyncExitStack() as stack:
            # A client each: one shared pool spends time in proportion to its size on every request.
            tls = httpx2.create_ssl_context()
            count = min(self.window.most, len(queue))
            clients = [await stack.enter_async_context(self._client(tls)) for _ in range(count)]
            # One at a time until the service has been understood, so that a mistake costs little.
            settled = self.dialect if self.reached else None
            while queue and settled != self.dialect:
                settled = self.dialect
                await ask_next(clients[0])
            tasks = [asyncio.create_task(work(client)) for client in clients]
            done, running = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
            stopping = True
            if running:  # Replies in flight are paid for: let them land.
                await asyncio.wait(running, timeout=_GRACE_SECONDS)
            for task in running:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for task in done:
                task.result()

    def complete(self, requests: Sequence[Request], deliver: Deliver, enough: Enough) -> None:
        if not self.key and self.url == OPENAI_URL:
            raise CuplError("set OPENAI_API_KEY, or name another server with --base_url")
        if not (self.key.isascii() and self.key.isprintable()):
            raise CuplError("OPENAI_API_KEY holds characters that no key has")
        _run_to_end(self._run(requests, deliver))


def _run_to_end(work: Coroutine[Any, Any, None]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as pool:  # A notebook already runs a loop in this thread.
        pool.submit(asyncio.run, work).result()
