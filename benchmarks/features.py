"""From files to features on all cores, with networks loaded and caches empty."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from torch.utils.data import DataLoader

from benchmarks import folders
from benchmarks.flower.learning import photos_in, pretrained
from benchmarks.processes import afresh
from benchmarks.rows import Row, quickest
from secure_fl.models import network
from secure_fl.models.backbones import pin
from secure_fl.models.features import Features
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.scan import scan

SMALL_PHOTOS, LARGE_PHOTOS = 320, 32
# The usual loop, and the best settings found for it: batches that fit the cache, and workers.
LOOPS = {"plain": (32, 0), "tuned": (8, os.cpu_count() or 1)}
# What most laptops have. Both libraries of kernels read these as they are loaded.
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}


@torch.inference_mode()
def peer(model: torch.nn.Module, folder: Path, batch: int, workers: int) -> None:
    start = "fork" if workers else None  # as in any script; a spawned process would spawn
    for images, _ in DataLoader(
        photos_in(folder), batch, num_workers=workers, multiprocessing_context=start
    ):
        model(images)


def ours(model: network.Network, folder: Path) -> None:
    """The scan, which hashes and checks each file, is on the clock, and so is writing the cache."""
    with TemporaryDirectory() as cache, patch.dict(os.environ, SECURE_FL_CACHE=cache):
        Features(model).of(scan(folder).photos)


def race(folder: Path, bfloat16: bool) -> list[float]:
    with patch.object(network, "BFLOAT16", network.BFLOAT16 and bfloat16):
        theirs, own = pretrained(classes=0), network.load_network(pin(DEFAULT_BACKBONE))
        peers = [partial(peer, theirs, folder, *loop) for loop in LOOPS.values()]
        return quickest(*peers, partial(ours, own, folder), repeats=2)


def measure(photos: Path, scratch: Path) -> Iterator[Row]:
    beans = sorted(scan(photos / "beans/train").photos, key=lambda photo: photo.digest)
    for size, count, folder in (
        ("256 px", SMALL_PHOTOS, folders.copied(beans[:SMALL_PHOTOS], scratch / "small")),
        ("12 MP", LARGE_PHOTOS, folders.enlarged(beans[:LARGE_PHOTOS], scratch / "large")),
    ):
        for processor, limits, target in (("", {}, 3), (", AVX2 only", AVX2, 2)):
            with patch.dict(os.environ, limits):
                *peers, own = (1e3 * each / count for each in afresh(race, folder, not limits))
            for loop, theirs in zip(LOOPS, peers, strict=True):
                yield Row(
                    f"A photo to features, {size}{processor}: {loop} loop",
                    "ms",
                    theirs,
                    own,
                    target,
                )
