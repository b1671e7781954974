"""The one place that talks to OpenAI, or to any compatible server."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from cupl_plugin import __version__, progress
from cupl_plugin.generate import cleaning
from cupl_plugin.generate.backends.access import Access
from cupl_plugin.generate.backends.answers import Completion, Failure, read_answer
from cupl_plugin.generate.backends.dialect import Dialect
from cupl_plugin.generate.llm import Deliver, Enough, Reply, Request
from cupl_plugin.settings import LlmSpec
from prompt_bank import CuplError
from prompt_bank.privacy import public_name, without_credentials

DEFAULT_CONCURRENCY = 16
_RETRIES = 14  # Enough to outlast a limit that is counted by the minute.
_RETRIES_UNREACHED = 2  # A dead address should not take minutes to show.
_RETRIES_HOLLOW = 5  # A 200 without an answer may be paid for.
_LONGEST_WAIT, _GRACE_SECONDS = 150, 5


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
        if spec.llm_bf16:
            raise CuplError("--bf16 is for hf:MODEL; a server chooses its own precision")
        self.model, self.spec, self.access = model, spec, Access(spec)
        self.label = f"openai:{public_name(model)}"  # llama.cpp names a model by its file's path.
        endpoint = spec.endpoint or first_endpoint
        # The address counts, because a local server answers to any model name.
        self.identity: list[str | None] = ["openai", self.access.address, model, endpoint]
        self.dialect = Dialect(endpoint == "chat", may_switch_endpoint=not spec.endpoint)
        self.window = _Window(spec.concurrency or DEFAULT_CONCURRENCY)
        self.reached = False
        self.paused_until = 0.0

    def _pause(self, failure: Failure, attempt: int) -> float:
        if failure.retry_after is None:
            return min(0.5 * 2.0**attempt, 8) * random.uniform(0.75, 1)
        seconds = min(failure.retry_after, _LONGEST_WAIT)
        if failure.retry_after > 30 and time.monotonic() > self.paused_until:
            self.paused_until = time.monotonic() + seconds
            progress.note(f"The server asks for a pause of {failure.retry_after:,.0f} s; waiting")
        return seconds

    def _error(self, failure: Failure) -> CuplError:
        access = self.access
        causes = {
            0: "no answer",
            200: "it did not answer with a completion",
            401: access.refusal(),
            403: f"the key may not use {self.model!r}" if access.has_key else access.refusal(),
            404: f"it does not know the model {self.model!r}, or this address",
            429: "the quota is used up" if failure.out_of_quota else "rate limited",
        }
        cause = causes.get(failure.status, f"HTTP {failure.status}")
        said = access.scrubbed(failure.message)[:500]
        return CuplError(f"{access.address}: {cause} ({said}). Replies so far are kept")

    def _learn(self, used: Dialect, better: Dialect) -> None:
        self.dialect = better if self.dialect == used else self.dialect

    def _reply(self, answer: Completion, request: Request, used: Dialect) -> Reply | None:
        """None if thinking left no room for the answer, and another request may."""
        text = self.access.scrubbed(answer.text)
        opened = cleaning.opens_in_thought(text)
        if used.opens_in_thought and answer.truncated and not opened:
            text = f"<think>{text}"
        visible = answer.shows_thought or cleaning.without_thinking(text) != text
        thought = visible or answer.reasoning_tokens or not text.strip()
        opens = opened or (used.opens_in_thought and answer.truncated)
        better = replace(used, opens_in_thought=opens)
        if answer.truncated and thought and cleaning.is_unfinished(text):
            if (roomier := used.with_room(visible)) != used:
                self._learn(used, replace(roomier, opens_in_thought=opens))
                return None
        elif visible or answer.reasoning_tokens:
            better = better.with_less_thought(visible)
        self._learn(used, better.after_reply(request, answer.completion_tokens))
        ignored = " ".join(sorted(used.refused & {"temperature", "seed"}))
        return Reply(
            text, answer.prompt_tokens, answer.completion_tokens, answer.truncated, ignored
        )

    async def _post(self, client: Any, request: Request, dialect: Dialect) -> Completion | Failure:
        import httpx2

        try:
            url, body = self.access.url(dialect.path), dialect.body(self.model, request)
            response = await client.post(url, json=body)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            return Failure(0, str(error) or type(error).__name__, passing=True)
        self.reached = True
        return read_answer(response.status_code, response.headers, response.content)

    async def _ask(self, client: Any, request: Request) -> Reply | None:
        """None if others got through a rate limit while this did not: it can wait its turn."""
        attempt, successes = 0, self.window.successes
        while True:
            dialect = self.dialect
            answer = await self._post(client, request, dialect)
            if isinstance(answer, Completion):
                if reply := self._reply(answer, request, dialect):
                    return reply
            elif answer.filtered:  # One class's name must not hold up the others.
                return Reply("")
            elif answer.passing:
                if answer.status == 429:
                    self.window.limited()
                most = _RETRIES_HOLLOW if answer.status == 200 else _RETRIES
                if attempt >= (most if self.reached else _RETRIES_UNREACHED):
                    if answer.status in (200, 429) and self.window.successes > successes:
                        return None if answer.status == 429 else Reply("")
                    raise self._error(answer)
                await asyncio.sleep(self._pause(answer, attempt))
                attempt += 1
            elif better := dialect.after_refusal(answer.status, answer.parameter, answer.message):
                self._learn(dialect, better)
            else:
                raise self._error(answer)

    async def _guard(self, request: Any) -> None:
        for header in self.access.withheld_from(str(request.url)):
            request.headers.pop(header, None)

    def _clients(self, count: int) -> list[Any]:
        """One for each request in flight: a shared pool spends time in proportion to its size."""
        import httpx2

        headers = self.access.headers() | {"User-Agent": f"cupl/{__version__}"}
        options: dict[str, Any] = {"timeout": self.spec.timeout, "follow_redirects": True}
        try:
            options |= {"verify": httpx2.create_ssl_context(), "headers": headers}
            hooks = {"request": [self._guard]}
            return [httpx2.AsyncClient(event_hooks=hooks, **options) for _ in range(count)]
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            cause = without_credentials(str(error))
            raise CuplError(f"check the proxy and certificate variables: {cause}") from None

    async def _run(self, requests: Sequence[Request], deliver: Deliver) -> None:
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
            clients = self._clients(min(self.window.most, len(queue)))
            for client in clients:
                await stack.enter_async_context(client)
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
        _run_to_end(self._run(requests, deliver))


def _run_to_end(work: Coroutine[Any, Any, None]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as pool:  # A notebook already runs a loop in this thread.
        pool.submit(asyncio.run, work).result()
