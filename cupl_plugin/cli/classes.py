"""`cupl classes`: what cupl reads in a dataset or a class file."""

from cupl_plugin.cli import options

commands = options.group()
