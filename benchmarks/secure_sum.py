"""One whole secure sum of a small vector among three processes, and memory over 200 of them."""

import statistics
from collections.abc import Iterator
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from benchmarks import flower, folders
from benchmarks.deployment import deployed
from benchmarks.rows import MB, Row
from secure_fl.training.tuning import Tuning
from services.coordinator.views import RunOrder, RunView

PEER_ROUNDS = 2
WARM, STEPS = 20, 200
MEMORY_GROWTH = 1.05


def measure(_photos: Path, scratch: Path) -> Iterator[Row]:
    from benchmarks.flower.deployment import rounds

    vector = [np.zeros(flower.SMALL_VECTOR, np.float32)]
    with closing(rounds(scratch / "flower", [None] * flower.MEMBERS, vector)) as peer:
        ends = [0, *(each.seconds for each in islice(peer, PEER_ROUNDS))]

    # Ours is a round of the `head` recipe, so it also trains on and scores a few photos.
    with deployed(scratch, [folders.drawn(scratch / "photos")] * flower.MEMBERS) as ours:
        processes = [ours.coordinator, *map(ours.start, ours.members)]
        seen: list[tuple[RunView, list[int]]] = []

        def watch(view: RunView) -> None:
            if WARM <= view.step <= WARM + STEPS:
                seen.append((view, [process.memory_info().rss for process in processes]))

        ours.train(RunOrder(recipe="head", tuning=Tuning(rounds=WARM + STEPS, patience=0)), watch)

    (first, before), (last, after) = seen[0], seen[-1]
    yield Row(
        "One secure sum, small vector",
        "s",
        min(later - earlier for earlier, later in pairwise(ends)),
        (last.seconds - first.seconds) / (last.step - first.step),
        target=10,
    )
    for who, pick in (("Coordinator", slice(1)), ("Member", slice(1, None))):
        start, end = (statistics.mean(sizes[pick]) / MB for sizes in (before, after))
        yield Row(f"{who}'s memory after {STEPS} more sums", "MB", start * MEMORY_GROWTH, end)
