"""Notes for the user, and progress bars: on a terminal, and none in a pipe."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ONE_BAR = threading.Lock()  # The outermost job's.


def note(text: str) -> None:
    """The CLI prints these on stderr; a program sees them through `logging`."""
    import logging  # Not above: `cupl --help` imports this module.

    logging.getLogger("cupl").info(text)


def shown() -> bool:
    return sys.stderr.isatty() and os.environ.get("RANK", "0") == "0"


@contextmanager
def bar(label: str, total: int, wanted: bool = True) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of finished work."""
    if not (wanted and shown()) or not _ONE_BAR.acquire(blocking=False):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    try:
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
            task = progress.add_task(label, total=total)
            yield lambda amount: progress.advance(task, amount)
    finally:
        _ONE_BAR.release()
