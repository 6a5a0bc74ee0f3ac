"""One line of the results, and the stopwatch."""

import time
from collections.abc import Callable
from dataclasses import dataclass

MB = 1e6


@dataclass(frozen=True)
class Row:
    """Less is better in every row. Where there is no peer, a limit stands in its place."""

    work: str
    unit: str
    peer: float
    ours: float  # NaN on either side if it never got there
    target: float = 1  # for the ratio

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    @property
    def met(self) -> bool:
        return self.ratio >= self.target


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def quickest(*works: Callable[[], object], repeats: int = 3) -> list[float]:
    """Each one's best time. They take turns, so that a busy spell hurts them alike."""
    times = [[seconds(work) for work in works] for _ in range(repeats)]
    return [min(each) for each in zip(*times, strict=True)]
