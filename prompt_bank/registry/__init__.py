"""Sharing banks through git tags and DVC, with no server."""

from prompt_bank.registry.pins import pull
from prompt_bank.registry.publisher import publish
from prompt_bank.registry.release import Release
from prompt_bank.registry.remote import fetch, list_banks

__all__ = ["Release", "fetch", "list_banks", "publish", "pull"]
