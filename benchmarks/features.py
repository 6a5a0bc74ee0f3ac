"""From files to features on all cores, with networks loaded and caches empty."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks import folders, loops
from benchmarks.processes import afresh
from benchmarks.rows import Row, quickest
from secure_fl.models import network
from secure_fl.models.backbones import pin
from secure_fl.models.features import Features
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.scan import scan

SMALL_PHOTOS, LARGE_PHOTOS = 320, 32
# What most laptops have. Both libraries of kernels read these as they are loaded.
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}


def ours(folder: Path, bfloat16: bool) -> float:
    """The scan, which hashes and checks each file, is on the clock, and so is writing the cache."""

    def read() -> None:
        with TemporaryDirectory() as cache, patch.dict(os.environ, SECURE_FL_CACHE=cache):
            Features(model).of(scan(folder).photos)

    with patch.object(network, "BFLOAT16", network.BFLOAT16 and bfloat16):
        model = network.load_network(pin(DEFAULT_BACKBONE))
        return quickest(read)[0]


def measure(photos: Path, scratch: Path) -> Iterator[Row]:
    beans = sorted(scan(photos / "beans/train").photos, key=lambda photo: photo.digest)
    for size, count, folder in (
        ("256 px", SMALL_PHOTOS, folders.copied(beans[:SMALL_PHOTOS], scratch / "small")),
        ("12 MP", LARGE_PHOTOS, folders.enlarged(beans[:LARGE_PHOTOS], scratch / "large")),
    ):
        for processor, limits, target in (("", {}, 3), (", AVX2 only", AVX2, 2)):
            with patch.dict(os.environ, limits):
                peers, own = afresh(loops.features, folder), afresh(ours, folder, not limits)
            for loop, theirs in zip(loops.LOOPS, peers, strict=True):
                work = f"A photo to features, {size}{processor}: {loop} loop"
                yield Row(work, "ms", 1e3 * theirs / count, 1e3 * own / count, target)
