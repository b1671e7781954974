"""The one place that runs git."""

import re
import subprocess
from pathlib import Path

from prompt_bank.errors import CuplError


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def _call(folder: Path, arguments: tuple[object, ...]) -> subprocess.CompletedProcess[bytes]:
    command = ["git", "--literal-pathspecs", "-C", str(folder), *map(str, arguments)]
    try:
        return subprocess.run(command, capture_output=True, check=False)
    except FileNotFoundError:
        raise CuplError("git is not installed") from None


def output(folder: Path, *arguments: object) -> bytes:
    done = _call(folder, arguments)
    if done.returncode:
        lines = (done.stderr or done.stdout).decode(errors="replace").splitlines()
        cause = " ".join(" ".join(line for line in lines if not line.startswith("hint:")).split())
        raise CuplError(f"git {arguments[0]} failed: {without_credentials(cause)}")
    return done.stdout


def run(folder: Path, *arguments: object) -> str:
    return output(folder, *arguments).decode(errors="replace").strip()


def ask(folder: Path, *arguments: object) -> str | None:
    """git's answer, or None where it says no."""
    done = _call(folder, arguments)
    return None if done.returncode else done.stdout.decode(errors="replace").strip()
