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
        self._cards = _cards()
        self.is_measured = bool(self._processors) and all(card.counts for card in self._cards)

    def joules(self) -> float:
        """A running total: subtract two readings."""
        cards = sum(card.joules() for card in self._cards)
        if self._processors:
            return self._processors.joules() + cards
        return time.process_time() * WATTS_PER_CORE + cards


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


class _Card:
    """NVML counts from when its driver loaded, and may lose a card, as when a laptop sleeps."""

    def __init__(self, handle: object) -> None:
        self._handle, self._total = handle, 0.0
        self._last: int | None = None
        self.joules()
        self.counts = self._last is not None  # cards before Volta don't

    def joules(self) -> float:
        with suppress(pynvml.NVMLError):
            millijoules = pynvml.nvmlDeviceGetTotalEnergyConsumption(self._handle)
            if self._last is not None:
                self._total += max(millijoules - self._last, 0) / 1000
            self._last = millijoules
        return self._total


def _is_counting(powercap: Path) -> bool:
    """Linux shows the counter to root alone unless told otherwise, and a guest may show zero."""
    with suppress(OSError):
        return int((powercap / "intel-rapl:0" / "energy_uj").read_text()) > 0
    return False


def _cards() -> list[_Card]:
    with suppress(pynvml.NVMLError):  # no NVIDIA driver
        pynvml.nvmlInit()
        numbers = range(pynvml.nvmlDeviceGetCount())
        return [_Card(pynvml.nvmlDeviceGetHandleByIndex(number)) for number in numbers]
    return []
