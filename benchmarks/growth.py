"""Processor time and memory at ten times the members, the vector and the photos."""

import os
import time
import tracemalloc
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks import folders
from benchmarks.processes import afresh, peak_megabytes
from benchmarks.rows import MB, Row
from secure_fl.aggregation.fixed_point import Block, Tensors
from secure_fl.federation.member import Member
from secure_fl.federation.order import Order
from secure_fl.federation.simulation import simulate
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Crop, Photo
from secure_fl.photos.scan import scan
from secure_fl.progress import silent
from secure_fl.record import digest
from secure_fl.training.recipe import Holdings, Recipe, Step
from secure_fl.training.report import Report

MEMBERS, VALUES, PHOTOS = 10, 250_000, 300  # the usual
WEIGHED, TIMED = "0", "1"  # two members, because tracing memory is slow


class Ones(Recipe):
    """One sum, with no learning around it."""

    values = VALUES

    @cached_property
    def steps(self) -> Sequence[Step]:
        return [Step("Ones", {"ones": Block((self.values,), 1)}, exact=True)]

    def start(self, rival: bytes | None) -> Tensors:
        return {}

    def broadcast(self, step: int, state: Tensors) -> Tensors:
        return {}

    def contribute(self, step: int, broadcast: Tensors, photos: Holdings) -> Tensors:
        return {"ones": np.ones(self.values, np.float32)}

    def finish(self, step: int, state: Tensors, total: Tensors) -> Tensors:
        assert (total["ones"] == self.settings.members).all()
        return {}

    def report(self, state: Tensors) -> Report:
        return Report()

    def model(self, state: Tensors) -> bytes:
        return b"none"


class Cost(NamedTuple):
    member: float  # processor seconds
    coordinator: float
    member_memory: float  # the most bytes that one request took
    member_traffic: int  # both ways, without the vector


class _Enough(Exception):
    pass


def one_sum(members: int, values: int, uploads: int | None = None) -> Cost:
    """From the invitation to the opened sum, or only until so many have uploaded."""
    backbone = PinnedBackbone(name="none", weights="0" * 64)
    plan = Order().plan([Crop(name="", classes=("leaf",))], members, backbone)
    recipe = Ones(plan.settings)
    recipe.values = values
    photos = [Photo(Path(), digest(n), digest(n), "", "leaf") for n in range(20)]
    handle, peaks, traffic = Member.handle, [], Counter[str]()
    times = defaultdict[str, float](float)

    def watched(member: Member, request: bytes) -> bytes:
        if member.name == WEIGHED:
            tracemalloc.start()
        start = time.process_time()
        reply = handle(member, request)
        times[member.name] += time.process_time() - start
        traffic[member.name] += len(request) + len(reply)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        return reply

    def progress(task: str, done: int, _total: int) -> None:
        if (task, done) == ("Members' uploads", uploads):
            raise _Enough

    start = time.process_time()
    with patch.object(Member, "handle", watched), suppress(_Enough):
        simulate(plan, {str(n): photos for n in range(members)}, progress=progress, recipe=recipe)
    coordinator = time.process_time() - start - sum(times.values())
    return Cost(times[TIMED], coordinator, max(peaks), traffic[TIMED] - 4 * values)


def one_run(folder: Path) -> tuple[float, float]:
    """The processor seconds and peak megabytes of a whole simulated run."""
    from services import experiment

    start = time.process_time()
    photos = experiment.gather(folder, None, None, 3, "iid", 0, print, silent)
    experiment.run(Order(), photos, 0, silent)
    return time.process_time() - start, peak_megabytes(os.getpid())


def measure(photos: Path, scratch: Path) -> Iterator[Row]:
    """Each limit is the usual cost times the growth that the job itself needs."""
    one_sum(MEMBERS, VALUES)  # the first pays for what is set up only once
    usual = one_sum(MEMBERS, VALUES)
    # The coordinator relays a share from every member to every member.
    for what, cost, relayed in (
        (f"{10 * MEMBERS} members", one_sum(10 * MEMBERS, VALUES), 100),
        (f"{10 * VALUES / 1e6:g}M values", one_sum(MEMBERS, 10 * VALUES), 10),
    ):
        yield Row(f"{what}: a member's time", "ms", 1e4 * usual.member, 1e3 * cost.member)
        limit = 1e3 * relayed * usual.coordinator
        yield Row(f"{what}: the coordinator's time", "ms", limit, 1e3 * cost.coordinator)
        limit = 10 * usual.member_memory / MB
        yield Row(f"{what}: a member's memory", "MB", limit, cost.member_memory / MB)
    vast = one_sum(100 * MEMBERS, VALUES, uploads=2)
    print(f"  1,000 members: {vast.member_traffic / MB:.2f} MB of keys and shares, to the upload")
    yield Row(
        "1,000 members: a member's time, to its upload", "ms", 1e5 * usual.member, 1e3 * vast.member
    )

    corn = sorted(scan(photos / "corn/train").photos, key=lambda photo: photo.digest)
    runs = []
    for count in (PHOTOS, 10 * PHOTOS):
        with patch.dict(os.environ, SECURE_FL_CACHE=str(scratch / f"cache-{count}")):
            runs.append(afresh(one_run, folders.copied(corn[:count], scratch / str(count))))
    (few_seconds, few_peak), (seconds, peak) = runs
    yield Row(f"{10 * PHOTOS:,} photos: a run's time", "s", 10 * few_seconds, seconds)
    yield Row(
        f"{10 * PHOTOS:,} photos: a run's memory (limit: a quarter more)",
        "MB",
        1.25 * few_peak,
        peak,
    )
