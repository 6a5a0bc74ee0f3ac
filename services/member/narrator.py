"""A running member's plain words, fit for a terminal or a service's log."""

import contextlib
import time
from collections import deque
from collections.abc import Callable

PROGRESS_SECONDS = 10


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
