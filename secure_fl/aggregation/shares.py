"""Shamir shares of the seeds of members' own masks."""

import math
from collections.abc import Mapping, Sequence

import shamirs

from secure_fl.aggregation.masks import SEED_BYTES

PRIME = 2**256 + 297  # the first above every seed
SHARE_BYTES = 33


def split(seed: bytes, holders: int, threshold: int) -> list[bytes]:
    """A share for each holder, by position. Any `threshold` of them give the seed back."""
    shares = shamirs.shares(int.from_bytes(seed), holders, PRIME, threshold)
    return [share.value.to_bytes(SHARE_BYTES) for share in shares]


def combine(released: Mapping[int, Sequence[bytes]]) -> list[bytes]:
    """All the seeds, from each releasing holder's position and its share of every seed."""
    # The library would work out these public Lagrange weights again for each seed.
    points = [position + 1 for position in released]
    weights = [
        math.prod(other for other in points if other != point)
        * pow(math.prod(other - point for other in points if other != point), -1, PRIME)
        % PRIME
        for point in points
    ]
    seeds = (
        sum(weight * int.from_bytes(share) for weight, share in zip(weights, shares, strict=True))
        for shares in zip(*released.values(), strict=True)
    )
    return [(seed % PRIME).to_bytes(SHARE_BYTES)[-SEED_BYTES:] for seed in seeds]
