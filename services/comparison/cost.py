"""Time and energy, measured so that no set-up pays for work that the others reuse."""

import gc
import os
import platform
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

from secure_fl import energy
from secure_fl.models.features import Features, View
from secure_fl.models.network import BATCH, DEVICE, shared_network
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Photo
from secure_fl.progress import Progress
from secure_fl.record import Record
from secure_fl.training.private.context import VIEWS as PRIVATE_VIEWS
from secure_fl.training.recipe import Holdings
from secure_fl.training.ridge import VIEWS

SAMPLE = 8 * BATCH  # photos on which a backbone's cost is measured

T = TypeVar("T")


class Cost(Record):
    seconds: float
    watt_hours: float

    def times(self, factor: float) -> "Cost":
        return Cost(seconds=self.seconds * factor, watt_hours=self.watt_hours * factor)


def machine() -> str:
    """Costs are comparable only while this stays the same."""
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    card = f", {torch.cuda.get_device_name()}" if DEVICE.type == "cuda" else ""
    return f"{processor}, {torch.get_num_threads()} of {os.cpu_count()} threads{card}"


def measure(work: Callable[[], T]) -> tuple[T, Cost]:
    gc.collect(1)  # the last work's garbage; searching all of torch's objects too is slow
    joules, started = energy.joules(), time.perf_counter()
    result = work()
    seconds = time.perf_counter() - started
    return result, Cost(seconds=seconds, watt_hours=(energy.joules() - joules) / 3600)


def cost_of_a_photo(backbone: PinnedBackbone, photos: Sequence[Photo], private: bool) -> Cost:
    """To decode one and compute its features, without the cache."""
    features = Features(shared_network(backbone), cache=False)
    views: Sequence[View] = PRIVATE_VIEWS if private else VIEWS
    sample = sorted(photos, key=lambda photo: photo.digest)[:SAMPLE]
    features.of(sample[:BATCH], views)  # the first batch also prepares the kernels
    _, cost = measure(lambda: features.of(sample, views))
    return cost.times(1 / len(sample))


def fill_cache(backbone: PinnedBackbone, photos: Holdings, progress: Progress) -> None:
    features = Features(shared_network(backbone), progress)
    scored: tuple[View, ...] = (*VIEWS, "segments")
    deque(features.each(photos.training, VIEWS), maxlen=0)
    deque(features.each(photos.holdout, scored), maxlen=0)
