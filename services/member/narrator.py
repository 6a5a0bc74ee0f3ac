"""A member's plain words, fit for a terminal or a service's log."""

import contextlib
import time
from collections import deque
from collections.abc import Callable

from secure_fl.errors import SecureFLError
from secure_fl.federation.messages import Code, RefusedError
from secure_fl.photos.classes import UnknownName
from secure_fl.photos.names import printable

PROGRESS_SECONDS = 10
APPROVE = "Run `secure-fl member approve`."


class Narrator:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._recent: deque[str] = deque(maxlen=4)
        self._spoke = time.monotonic()

    def say(self, line: str) -> None:
        """What was just said is not repeated, so a long wait fills no screen."""
        if line not in self._recent:
            self._recent.append(line)
            self._spoke = time.monotonic()
            with contextlib.suppress(OSError):  # a log on a full disk must not stop the member
                self._write(f"{time.strftime('%b %d %H:%M:%S')}  {line}")

    def turn(self, line: str) -> None:
        """Say something after which earlier lines are news again."""
        self._recent.clear()
        self.say(line)

    def progress(self, task: str, done: int, total: int) -> None:
        if time.monotonic() - self._spoke > PROGRESS_SECONDS and done < total:
            self.say(f"{task}: {done / total:.0%}")


def explain(problem: Exception) -> str:
    """For this member's own screen."""
    if isinstance(problem, UnknownName):
        alias = f"{problem.name}={problem.nearest}"
        return f'{problem} An alias: `secure-fl member set --alias "{alias}"`.'
    if isinstance(problem, RefusedError) and problem.code == Code.CHARTER:
        return f"{problem} {APPROVE}"
    known = isinstance(problem, SecureFLError)
    return printable(str(problem) if known else f"{type(problem).__name__}: {problem}")
