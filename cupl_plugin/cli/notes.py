"""Puts the library's notes on the terminal."""

import logging
import os

from cupl_plugin.cli import printing


class _Printer(logging.Handler):
    def __init__(self, err: bool) -> None:
        super().__init__()
        self.err = err

    def emit(self, record: logging.LogRecord) -> None:
        printing.lines(record.getMessage().split("\n"), self.err or record.levelno > logging.INFO)


def show(err: bool = True, quiet: bool = False) -> None:
    notes, silent = logging.getLogger("cupl"), quiet or os.environ.get("RANK", "0") != "0"
    notes.handlers, notes.propagate = [_Printer(err)], False
    notes.setLevel(logging.WARNING if silent else logging.INFO)
    logging.getLogger("open_clip").setLevel(logging.ERROR)
