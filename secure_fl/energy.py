"""Energy, from hardware counters where they can be read and otherwise as an estimate."""

import logging
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import pynvml

POWERCAP = Path("/sys/class/powercap")
WATTS_PER_CORE = 10  # a round figure for one busy laptop core
POLL_SECONDS = 10  # a processor's counter can wrap within minutes, and no wrap may go unseen
JOULES_PER_KWH = 3.6e6


class Meter:
    """Counters cover whole chips, other programs included. The estimate covers this process."""

    def __init__(self, powercap: Path = POWERCAP) -> None:
        self._processors = _Processors(powercap) if _is_counting(powercap) else None
        cards = _cards()
        self._cards = [card for card in cards if _has_counter(card)]
        self.is_measured = self._processors is not None and len(self._cards) == len(cards)

    def joules(self) -> float:
        """A running total: subtract two readings."""
        millijoules: int = sum(map(pynvml.nvmlDeviceGetTotalEnergyConsumption, self._cards))
        if self._processors:
            return self._processors.joules() + millijoules / 1000
        return time.process_time() * WATTS_PER_CORE + millijoules / 1000


@cache
def meter() -> Meter:
    return Meter()


def joules() -> float:
    return meter().joules()


class _Processors:
    """RAPL, through CodeCarbon's reader alone: its trackers would also look up the location."""

    def __init__(self, powercap: Path) -> None:
        from codecarbon.core.cpu import IntelRAPL
        from codecarbon.core.units import Time

        logging.getLogger("codecarbon").setLevel(logging.ERROR)
        self._reader = IntelRAPL(str(powercap))  # type: ignore[no-untyped-call]
        self._interval = Time(seconds=1)
        self._reader.start()
        self._total, self._lock = 0.0, threading.Lock()
        threading.Thread(target=self._poll, name="energy", daemon=True).start()

    def joules(self) -> float:
        with self._lock:
            # Besides energy it gives power, which alone depends on the interval.
            details = self._reader.get_cpu_details(self._interval)
            self._total += JOULES_PER_KWH * sum(details[key] for key in details if "Energy" in key)
            return self._total

    def _poll(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            self.joules()


def _is_counting(powercap: Path) -> bool:
    """Linux shows the counter to root alone unless told otherwise, and a guest may show zero."""
    with suppress(OSError):
        return int((powercap / "intel-rapl:0" / "energy_uj").read_text()) > 0
    return False


def _cards() -> list[object]:
    with suppress(pynvml.NVMLError):  # no NVIDIA driver
        pynvml.nvmlInit()
        return list(map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())))
    return []


def _has_counter(card: object) -> bool:
    with suppress(pynvml.NVMLError):  # cards before Volta have none
        pynvml.nvmlDeviceGetTotalEnergyConsumption(card)
        return True
    return False
