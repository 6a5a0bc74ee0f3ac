"""How long jobs say how far they are, without knowing who listens."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a task in plain words, the units done and the units in all."""

Notify = Callable[[str], None]
"""Called with a sentence for the user."""


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""
