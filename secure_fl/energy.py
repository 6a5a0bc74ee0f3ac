"""An estimate of the energy that this process uses."""

import time

WATTS_PER_CORE = 10  # a round figure for one busy laptop core; a GPU is not counted


def joules() -> float:
    """A running total, from processor time: subtract two readings."""
    return time.process_time() * WATTS_PER_CORE
