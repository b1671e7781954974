"""Recipes: the questions and sampling settings, as data files."""

from cupl_plugin.recipes.recipe import Recipe, builtin_names, load_recipe
from cupl_plugin.recipes.wording import fill, with_article

__all__ = ["Recipe", "builtin_names", "fill", "load_recipe", "with_article"]
