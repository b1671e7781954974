"""A better bank from a given one, by weighting its sentences. No label is ever read."""

from cupl_plugin.refine.run import refine

__all__ = ["refine"]
