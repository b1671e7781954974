"""Clocks shared by the benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def timed(function: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    value = function()
    return time.perf_counter() - start, value


def run(
    program: str,
    *arguments: object,
    cache: Path | None = None,
    findings: bool = False,
    **variables: str,
) -> dict[str, float]:
    """Run a program of this environment; return its wall time, CPU time and peak memory."""
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    environment = os.environ | variables | ({"CUPL_CACHE_DIR": str(cache)} if cache else {})
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status and not findings:  # `cupl lint` exits with 1 when it finds something.
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()[-2000:]}")
    return {"seconds": seconds, "cpu": usage.ru_utime + usage.ru_stime, "gb": usage.ru_maxrss / 1e6}
