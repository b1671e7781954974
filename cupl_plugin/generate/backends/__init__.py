"""The LLMs that can write a bank."""
