"""Sharing banks through git tags and DVC, with no server."""

from prompt_bank.registry.client import list_banks, pull
from prompt_bank.registry.publisher import publish
from prompt_bank.registry.release import Release

__all__ = ["Release", "list_banks", "publish", "pull"]
