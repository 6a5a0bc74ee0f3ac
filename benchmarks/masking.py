"""One member's work to quantise, mask and serialise a vector, among ten members."""

import secrets
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from flwr.common import NDArrays, ndarray_to_bytes
from flwr.common.secure_aggregation import ndarrays_arithmetic as arithmetic
from flwr.common.secure_aggregation.quantization import quantize
from flwr.common.secure_aggregation.secaggplus_utils import pseudo_rand_gen

from benchmarks.rows import Row, quickest
from secure_fl.aggregation.fixed_point import Block, FixedPoint
from secure_fl.aggregation.masks import SEED_BYTES, apply_masks
from secure_fl.aggregation.totals import Packed, pack

MEMBERS = 10
LAYER = 100_000  # values in each tensor; Flower is slower on a single large one
BOUND, LEVELS, RING = 8.0, 2**22, 2**32  # SecAgg+'s defaults
SEEDS = [secrets.token_bytes(SEED_BYTES) for _ in range(MEMBERS)]  # its own, and nine pairs'


def peer(layers: NDArrays) -> list[bytes]:
    """The calls that `secaggplus_mod` makes, without its weighting and key agreement."""
    masked, shapes = quantize(layers, BOUND, LEVELS), [layer.shape for layer in layers]
    for seed in SEEDS:
        masked = arithmetic.parameters_addition(masked, pseudo_rand_gen(seed, RING, shapes))
    return list(map(ndarray_to_bytes, arithmetic.parameters_mod(masked, RING)))


def ours(layers: NDArrays) -> Packed:
    values = {str(index): layer for index, layer in enumerate(layers)}
    layout = {name: Block(each.shape, BOUND, 2 * BOUND / LEVELS) for name, each in values.items()}
    lanes = FixedPoint(layout, MEMBERS).encode(values)
    apply_masks(lanes, add=SEEDS)
    return pack(lanes)


def measure(_photos: Path, _scratch: Path) -> Iterator[Row]:
    for millions, repeats in ((1, 15), (25, 3)):
        shape = (millions * 10**6 // LAYER, LAYER)
        layers = list(np.random.default_rng(0).standard_normal(shape, np.float32))
        slow, fast = quickest(partial(peer, layers), partial(ours, layers), repeats=repeats)
        yield Row(f"Masking {millions}M values, ten members", "ms", 1e3 * slow, 1e3 * fast, 8)
