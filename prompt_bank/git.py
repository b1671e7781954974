"""The one place that runs git."""

import os
import subprocess
from pathlib import Path

from prompt_bank.errors import CuplError
from prompt_bank.privacy import without_credentials


class Interrupted(CuplError):
    """git was killed, so what it had begun elsewhere may still go through."""


class Git:
    """git in a folder. `variables` are set for each command, and so for the user's hooks."""

    def __init__(self, folder: Path, **variables: str) -> None:
        self.folder, self.variables = folder, variables

    def _call(
        self, arguments: tuple[object, ...], given: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        command = ["git", "-C", str(self.folder), *map(str, arguments)]
        try:
            done = subprocess.run(
                command, input=given, capture_output=True, env=os.environ | self.variables
            )
        except FileNotFoundError:
            raise CuplError("git is not installed") from None
        if done.returncode < 0:
            raise Interrupted(f"git {arguments[0]} was interrupted: run the same command again")
        return done

    def output(self, *arguments: object, given: bytes = b"") -> bytes:
        done = self._call(arguments, given)
        if done.returncode:
            lines = (done.stderr or done.stdout).decode(errors="replace").splitlines()
            cause = " ".join(" ".join(s for s in lines if not s.startswith("hint:")).split())
            raise CuplError(f"git {arguments[0]} failed: {without_credentials(cause)}")
        return done.stdout

    def run(self, *arguments: object, given: bytes = b"") -> str:
        return self.output(*arguments, given=given).decode(errors="replace").strip()

    def ask(self, *arguments: object, given: bytes = b"") -> str | None:
        """git's answer, or None where it says no."""
        done = self._call(arguments, given)
        return None if done.returncode else done.stdout.decode(errors="replace").strip()


def literal(path: object) -> str:
    """A pathspec for just that file. git's option for this would reach the user's hooks too."""
    return f":(literal){path}"
