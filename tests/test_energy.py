"""The counters are stand-ins: a powercap tree of plain files, and a scripted NVIDIA driver."""

import subprocess
import sys
import threading
import time

import pynvml
import pytest

from secure_fl import energy
from secure_fl.energy import Meter
from secure_fl.storage import write_durably

RANGE = 1000  # joules, after which a counter wraps


class Powercap:
    """As Linux lays it out: zones nested under their driver, and a flat link to each."""

    def __init__(self, root):
        self.root = root

    def add(self, place, name, joules):
        zone = self.root / "intel-rapl"
        for depth in range(1, len(place) + 1):
            zone /= ":".join(["intel-rapl", *map(str, place[:depth])])
        zone.mkdir(parents=True)
        (self.root / zone.name).symlink_to(zone)
        (zone / "name").write_text(f"{name}\n")
        (zone / "max_energy_range_uj").write_text(f"{RANGE * 10**6}\n")

        def count(joules):
            write_durably(zone / "energy_uj", f"{joules * 10**6}\n".encode())

        count(joules)
        return count


@pytest.fixture
def powercap(tmp_path):
    return Powercap(tmp_path / "powercap")


@pytest.fixture(autouse=True)
def cards(monkeypatch):
    """Each card's count in millijoules, or None if it has no counter."""
    counts = []

    def read(card):
        if counts[card] is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return counts[card]

    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: len(counts))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", int)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetTotalEnergyConsumption", read)
    return counts


def test_packages_add_up_and_their_parts_do_not_count_twice(powercap):
    first, second = powercap.add([0], "package-0", 100), powercap.add([1], "package-1", 500)
    core, platform = powercap.add([0, 0], "core", 50), powercap.add([2], "psys", 700)
    meter = Meter(powercap.root)
    before = meter.joules()
    first(130), second(512), core(70), platform(790)
    assert meter.is_measured
    assert meter.joules() - before == pytest.approx(42)


def test_wraps_between_two_readings_are_all_counted(powercap, monkeypatch):
    count, tick, polled = powercap.add([0], "package-0", 900), *map(threading.Semaphore, (0, 0))

    class Clock:
        @staticmethod
        def sleep(_seconds):
            polled.release()
            tick.acquire()

    monkeypatch.setattr(energy, "time", Clock)
    meter = Meter(powercap.root)
    before = meter.joules()
    assert polled.acquire(timeout=60)
    for joules in (500, 100):
        count(joules)
        tick.release()
        assert polled.acquire(timeout=60)
    assert meter.joules() - before == pytest.approx(1200)


@pytest.mark.parametrize("state", ["absent", "stuck at zero", "unreadable"])
def test_without_a_counter_it_is_an_estimate_from_processor_time(powercap, monkeypatch, state):
    if state != "absent":
        powercap.add([0], "package-0", 0)
    if state == "unreadable":  # a folder, since root may read any file
        (counter := powercap.root / "intel-rapl:0" / "energy_uj").unlink()
        counter.mkdir()
    meter = Meter(powercap.root)
    monkeypatch.setattr(time, "process_time", lambda: 3.0)
    assert not meter.is_measured
    assert meter.joules() == 3 * energy.WATTS_PER_CORE


def test_a_card_adds_its_own_counter(powercap, cards):
    count = powercap.add([0], "package-0", 100)
    cards.append(5000)
    meter = Meter(powercap.root)
    before = meter.joules()
    count(110)
    cards[0] += 2500
    assert meter.is_measured
    assert meter.joules() - before == pytest.approx(12.5)


def test_a_card_that_is_lost_or_starts_again_stops_nothing_and_takes_nothing_back(powercap, cards):
    powercap.add([0], "package-0", 100)
    cards.append(5000)
    meter, readings = Meter(powercap.root), []
    for cards[0] in (7000, None, 1000, 2000):
        readings.append(meter.joules())
    assert readings == pytest.approx([2, 2, 2, 3])


def test_a_card_without_a_counter_makes_it_an_estimate(powercap, cards):
    powercap.add([0], "package-0", 100)
    cards.append(None)
    assert not Meter(powercap.root).is_measured


def test_reading_the_counters_touches_no_network_and_prints_nothing(powercap):
    powercap.add([0], "package-0", 100)
    script = """
import pathlib, sys
seen = []
CALLS = ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname")
def refuse(event, _):
    if event in CALLS:
        seen.append(event)
        raise OSError(event)
sys.addaudithook(refuse)
from secure_fl.energy import Meter
meter = Meter(pathlib.Path(sys.argv[1]))
meter.joules()
print("codecarbon" in sys.modules, seen)
"""
    done = subprocess.run([sys.executable, "-c", script, powercap.root], capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"True []", b"")
