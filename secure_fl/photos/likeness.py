"""Perceptual hashes: the signs of a photo's slowest waves of brightness, as in pHash."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

# These three fix every photo's side of the holdout for good. Never change them.
DECODED_SIZE = 224
GRID = 32
OUTLINE_BITS = 20  # with fewer, unrelated photos collide; with more, fewer copies agree

SKETCH_BITS = 256
NEAR = 20  # bits in which two sketches of one photo may differ

# Cosine waves, slowest first, without the constant one.
_WAVES = sorted(np.ndindex(GRID, GRID), key=lambda wave: (wave[0] ** 2 + wave[1] ** 2, wave))[1:]
_ROWS, _COLUMNS = np.array(_WAVES[:SKETCH_BITS]).T
_COSINES = np.cos(np.pi * np.outer(np.arange(GRID), np.arange(GRID) + 0.5) / GRID)


def sketch_of(image: Image.Image) -> bytes:
    """The fine hash, which tells near-duplicates from look-alikes."""
    grey = np.asarray(image.convert("F").resize((GRID, GRID), Image.Resampling.BILINEAR))
    strengths = (_COSINES @ grey @ _COSINES.T)[_ROWS, _COLUMNS]
    return np.packbits(strengths > 1e-3).tobytes()  # not 0, which rounding would decide


def outline_of(sketch: bytes) -> bytes:
    """The coarse hash, which near-duplicates usually share exactly."""
    return (int.from_bytes(sketch) >> (SKETCH_BITS - OUTLINE_BITS)).to_bytes(3)


def near_duplicates(sketches: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    """The position of each sketch that is near an earlier one, and of the nearest such."""
    words = np.frombuffer(b"".join(sketches), np.uint64).reshape(-1, SKETCH_BITS // 64)
    firsts = words[:, 0].copy()  # comparing these alone rules out nearly every pair
    for position, word in enumerate(words):
        close = np.flatnonzero(np.bitwise_count(firsts[:position] ^ word[0]) <= NEAR // 2)
        if len(close):
            distances = np.bitwise_count(words[close] ^ word).sum(axis=1)
            if distances.min() <= NEAR:
                yield position, int(close[distances.argmin()])
