"""A better bank from a given one: class vectors fitted to its text, to images and to labels."""

from cupl_plugin.refine.examples import specs_of
from cupl_plugin.refine.run import fit_bank, refine
from cupl_plugin.refine.suggestions import suggest

__all__ = ["fit_bank", "refine", "specs_of", "suggest"]
