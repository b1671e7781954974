"""Prompt banks: the format, its readers and writers, and the registry. Never imports torch."""

from prompt_bank.bank import Bank, BankClass, Provenance, Sentence
from prompt_bank.errors import CuplError
from prompt_bank.store import load, save, seal

__all__ = ["Bank", "BankClass", "CuplError", "Provenance", "Sentence", "load", "save", "seal"]
