"""Towers that give the model's own answer sooner."""
