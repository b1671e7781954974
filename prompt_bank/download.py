"""A published file, by HTTP."""

import re

from prompt_bank import files
from prompt_bank.errors import CuplError
from prompt_bank.privacy import public_url

_TIMEOUT_SECONDS = 60


def is_url(place: object) -> bool:
    return bool(re.match("https?://", str(place), re.I))


def fetch(url: str) -> bytes:
    import httpx2

    shown, data = public_url(url), bytearray()
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as reply:
            if not reply.is_success:
                status = f"{reply.status_code} {reply.reason_phrase}"
                raise CuplError(f"cannot fetch {shown}: the server answered {status}")
            for chunk in reply.iter_bytes():
                data += chunk
                files.check_size(len(data), shown)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, OverflowError) as error:
        raise CuplError(f"cannot fetch {shown}: {error}") from None
    return bytes(data)
