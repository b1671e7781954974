"""Sharing banks through git tags and DVC, with no server."""

from prompt_bank.registry.pins import newer_version, pull
from prompt_bank.registry.publisher import publish
from prompt_bank.registry.release import Release
from prompt_bank.registry.remote import banks_named, fetch, list_banks

__all__ = ["Release", "banks_named", "fetch", "list_banks", "newer_version", "publish", "pull"]
