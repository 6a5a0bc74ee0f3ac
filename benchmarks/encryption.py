"""Three members encrypt a million values each, the coordinator adds them, and one decrypts."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tenseal
from numpy.typing import NDArray

from benchmarks.rows import MB, Row, quickest
from secure_fl.aggregation import bfv
from secure_fl.aggregation.fixed_point import Block, FixedPoint
from secure_fl.aggregation.masks import SEED_BYTES, apply_masks

MEMBERS, VALUES = 3, 1_000_000
DEGREE, SLOTS = 8192, 4096


def peer(vectors: NDArray[np.float64]) -> int:
    """Gives the size of an upload. Like ours, it has one thread and the cheaper, symmetric key."""
    context = tenseal.context(
        tenseal.SCHEME_TYPE.CKKS,
        DEGREE,
        coeff_mod_bit_sizes=[60, 40, 40],
        encryption_type=tenseal.ENCRYPTION_TYPE.SYMMETRIC,
        n_threads=1,
    )
    context.global_scale = 2**40
    size, opened = 0, []
    for rows in np.split(vectors, range(SLOTS, VALUES, SLOTS), axis=1):
        uploads = [tenseal.ckks_vector(context, row).serialize() for row in rows]
        total, *others = (tenseal.ckks_vector_from(context, upload) for upload in uploads)
        for other in others:
            total.add_(other)
        opened.append(np.array(tenseal.ckks_vector_from(context, total.serialize()).decrypt()))
        size += len(uploads[0])
    _check(np.concatenate(opened), vectors)
    return size


def ours(vectors: NDArray[np.float64]) -> int:
    """It loads its key once, as the peer does. It also masks, and unmasks under encryption."""
    key = bfv.Key(bfv.new_key())
    encoding = FixedPoint({"x": Block((VALUES,), 8, 2**-20)}, MEMBERS)
    seeds = [bytes([member]) * SEED_BYTES for member in range(MEMBERS)]
    total = bfv.EncryptedTotal(encoding.length)
    for vector, seed in zip(vectors, seeds, strict=True):
        lanes = encoding.encode({"x": vector})
        apply_masks(lanes, add=[seed])
        total.add(upload := key.encrypt(lanes))
    correction = np.zeros(encoding.length, np.uint32)
    apply_masks(correction, subtract=seeds)
    total.correct(correction)
    _check(encoding.decode(key.decrypt(total.pack(), encoding.length))["x"], vectors)
    return sum(map(len, upload))


def _check(total: NDArray[np.float64], vectors: NDArray[np.float64]) -> None:
    assert np.abs(total - vectors.sum(axis=0)).max() < 1e-5


def measure(_photos: Path, _scratch: Path) -> Iterator[Row]:
    vectors = np.random.default_rng(0).standard_normal((MEMBERS, VALUES))
    slow, fast = quickest(partial(peer, vectors), partial(ours, vectors))
    yield Row("Encrypting, adding and decrypting 1M values", "s", slow, fast, 2)
    yield Row("An encrypted upload of 1M values", "MB", peer(vectors) / MB, ours(vectors) / MB, 3)
