"""The serving coordinator's peak memory, while 100 connected members upload 4M values each."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks import folders
from benchmarks.deployment import deployed
from benchmarks.processes import peak_megabytes
from benchmarks.rows import Row
from secure_fl.training import ridge
from services.coordinator.views import RunOrder

MEMBERS, VALUES = 100, 4_000_000
CROPS = 17  # the closed form sums a Gram matrix for each
LIMIT = 2000  # MB


def measure(_photos: Path, scratch: Path) -> Iterator[Row]:
    (leaves,) = folders.drawn(scratch / "leaves").iterdir()
    farms = [scratch / f"farm {crop}" for crop in range(CROPS)]
    for crop, farm in enumerate(farms):
        shutil.copytree(leaves, farm / f"crop {crop}")
    with deployed(scratch, [farms[member % CROPS] for member in range(MEMBERS)]) as ours:
        ours.start(*ours.members)
        run = ours.train(RunOrder(), pause=2)
        peak = peak_megabytes(ours.coordinator.pid)
    values = sum(block.size for block in ridge.layout(run.settings).values())
    assert values >= VALUES and len(run.members) == MEMBERS
    print(f"  {run.bytes_received / 1e9:.1f} GB uploaded in {run.seconds:.0f} s")
    yield Row(
        f"Coordinator's peak, {MEMBERS} members, {values / 1e6:.1f}M values", "MB", LIMIT, peak
    )
