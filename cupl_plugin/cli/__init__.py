"""The `cupl` command. Each subcommand parses, calls one function and prints.

Whatever is slow to import is imported inside the command that needs it.
"""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Any

import click

from cupl_plugin import __version__
from cupl_plugin.cli import (
    banks,
    classes,
    classify,
    evaluate,
    export,
    generate,
    project,
    refine,
    registry,
    report,
)


class _Program(click.Group):
    def invoke(self, context: click.Context) -> Any:
        from prompt_bank.errors import CuplError, printable

        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (CuplError, OSError) as error:
            message = str(error)
            if isinstance(error, OSError) and error.strerror:
                message = (
                    f"{error.filename}: {error.strerror}" if error.filename else error.strerror
                )
            raise click.ClickException("\n".join(map(printable, message.split("\n")))) from None


@click.group(
    cls=_Program,
    context_settings={
        "token_normalize_func": lambda token: token.replace("-", "_"),
        "help_option_names": ["-h", "--help"],
        "show_default": True,
    },
)
@click.version_option(__version__, prog_name="cupl")
def main() -> None:
    """LLM-written prompt banks for zero-shot CLIP: generate, score, refine and share them."""
    from cupl_plugin import progress
    from cupl_plugin.cli import notes

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has every letter.
    gc.set_threshold(200_000)  # A large bank is many small objects, and none is garbage.
    atexit.register(gc.freeze)  # Collecting at exit takes half a second, for nothing.
    if not progress.shown():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("TQDM_DISABLE", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("DVC_NO_ANALYTICS", "1")
    if not sys.warnoptions:
        warnings.simplefilter("ignore", FutureWarning)
    notes.show()


for module in (
    banks,
    classes,
    classify,
    evaluate,
    export,
    generate,
    project,
    refine,
    registry,
    report,
):
    for command in module.commands.commands.values():
        main.add_command(command)
