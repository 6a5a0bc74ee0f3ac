"""Timing `secure-fl` as a person meets it: a new process for each command."""

import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import SECURE_FL, environment, running
from benchmarks.rows import Row
from secure_fl.errors import SecureFLError

LIGHT, HEAVY = 1, 5  # our own limits in seconds, without torch and with it


class Terminal:
    """Each command gets these options last, and each row this note."""

    def __init__(self, *options: object, note: str = "") -> None:
        self._options, self._note = options, note
        self.output = ""  # of the latest command

    def run(self, limit: float, words: str, *arguments: object, note: str = "") -> Row:
        """From start to exit."""
        command, start = self._command(words, *arguments), time.perf_counter()
        done = subprocess.run(command, env=environment(), capture_output=True, text=True)
        if done.returncode:
            raise SecureFLError(f"`secure-fl {words}` failed: {done.stderr}")
        self.output = done.stdout
        return self._row(words, note, limit, start)

    def start(self, words: str, limits: Mapping[str, float], *arguments: object) -> Iterator[Row]:
        """From the start of a command that keeps running, with a cold cache, until each cue."""
        with TemporaryDirectory() as scratch:
            log, start = Path(scratch, "log"), time.perf_counter()
            command = self._command(words, *arguments)
            with running(command, log, TMPDIR=scratch, SECURE_FL_CACHE=scratch) as process:
                for cue, limit in limits.items():
                    while cue not in (said := log.read_text("utf-8", "replace")):
                        if process.poll() is not None:
                            raise SecureFLError(f"`secure-fl {words}` ended: {said}")
                        time.sleep(0.02)
                    yield self._row(words, f'until "{cue}"', limit, start)

    def _command(self, words: str, *arguments: object) -> list[str]:
        return list(map(str, (SECURE_FL, *words.split(), *arguments, *self._options)))

    def _row(self, words: str, note: str, limit: float, start: float) -> Row:
        name = " ".join(filter(None, ("secure-fl", words, note, self._note)))
        return Row(name, "s", limit, time.perf_counter() - start)
