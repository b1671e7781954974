"""Sharing banks through git tags and DVC, with no server."""

from prompt_bank.registry.publishing import publish
from prompt_bank.registry.pulling import list_banks, pull
from prompt_bank.registry.release import Release

__all__ = ["Release", "list_banks", "publish", "pull"]
