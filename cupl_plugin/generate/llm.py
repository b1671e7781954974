"""What every LLM back end is asked, and what it answers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from cupl_plugin.cache import key_of


class Request(NamedTuple):
    """One sample. These fields, with the model's identity, are all that changes the reply."""

    instruction: str | None
    prompt: str
    temperature: float
    max_tokens: int
    seed: int
    sample: int

    @property
    def own_seed(self) -> int:
        """With one seed for all, a server would give every sample the same reply."""
        return int.from_bytes(key_of(self.prompt, self.seed, self.sample)[:4]) >> 1


class Reply(NamedTuple):
    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    truncated: bool = False  # By the token limit.
    ignored: str = ""  # The settings that the service would not take.
    stopped: bool = False  # By us, as soon as it held enough.


Deliver = Callable[[Request, Reply], None]
Enough = Callable[[Request, str], bool]  # Whether an unfinished reply holds all that is wanted.


class Backend(Protocol):
    label: str  # For the bank: never a key, an address or a local path.
    revision: str | None
    identity: list[str | None]  # Keys its replies in the cache.

    def complete(self, requests: Sequence[Request], deliver: Deliver, enough: Enough) -> None:
        """Call `deliver` with each reply as soon as it is there."""
