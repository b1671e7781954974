"""What a server's response means. A 200 may hold an error, and an error may be a passing one."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "content_filter")
_FILTERED = re.compile(r"content_filter|content_policy_violation|invalid_prompt|moderation|flagged")


class Completion(NamedTuple):
    text: str
    truncated: bool
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    shows_thought: bool = False  # In a field beside the text.


class Failure(NamedTuple):
    status: int  # 0 if there was no response.
    message: str
    passing: bool = False  # The same request may succeed later.
    parameter: str = ""
    filtered: bool = False
    out_of_quota: bool = False
    retry_after: float | None = None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := headers.get("retry-after-ms", "")).isdecimal():
        return float(milliseconds) / 1000 or None
    value = headers.get("retry-after", "")
    try:
        if re.fullmatch(r"\d+(\.\d*)?", value):
            return float(value) or None
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0) or None
    except (ValueError, OverflowError):
        return None


def _failure(status: int, error: Any, headers: Mapping[str, str]) -> Completion | Failure:
    fields, whole = error if isinstance(error, dict) else {}, str(error).lower()
    if status == 400 and "limit was reached" in whole:  # Reasoning used up the whole budget.
        return Completion("", truncated=True)
    if status == 500 and "failed to parse input" in whole:
        return Completion("", truncated=False)  # llama.cpp, on half a character: a seed repeats it.
    code = str(fields.get("code"))
    status = int(code) if status == 200 and re.fullmatch(r"4\d\d", code) else status
    if out_of_quota := "insufficient_quota" in whole:  # It never clears.
        status = 429
    return Failure(
        status,
        str(fields.get("message") or error),
        passing=(status in (200, 408, 409, 429) or status >= 500) and not out_of_quota,
        parameter=str(fields.get("param") or ""),
        filtered=status in (200, 400, 403, 422) and bool(_FILTERED.search(whole)),
        out_of_quota=out_of_quota,
        retry_after=_retry_after(headers),
    )


def _completion(body: Any, headers: Mapping[str, str]) -> Completion | Failure:
    if error := body.get("error"):
        return _failure(200, error, headers)
    choice = (body["choices"] or [{}])[0]
    finish = choice.get("finish_reason")
    if not choice or choice.get("error") or finish in _BROKEN_OFF:
        return _failure(200, choice.get("error") or f"no finished choice: {finish}", headers)
    message, usage = choice.get("message") or {}, body.get("usage") or {}
    text = message.get("content") or choice.get("text") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    return Completion(
        text + "",  # Anything but text raises here.
        finish in ("length", "max_tokens", "model_length"),
        int(usage.get("prompt_tokens") or 0),
        int(usage.get("completion_tokens") or 0),
        int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0),
        bool(message.get("reasoning_content") or message.get("reasoning")),
    )


def read_answer(status: int, headers: Mapping[str, str], content: bytes) -> Completion | Failure:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = content.decode(errors="replace").strip()
    if status != 200 or body == "":
        return _failure(status, body.get("error", body) if type(body) is dict else body, headers)
    try:
        return _completion(body, headers)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        return Failure(200, str(body))
