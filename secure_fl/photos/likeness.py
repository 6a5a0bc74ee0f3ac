"""Perceptual hashes: the signs of a photo's slowest waves of brightness."""

import numpy as np
from PIL import Image

DECODED_SIZE = 128
GRID = 32
OUTLINE_BYTES = 3
SKETCH_BYTES = 32

# Cosine waves, slowest first, without the constant one.
_WAVES = sorted(np.ndindex(GRID, GRID), key=lambda wave: (wave[0] ** 2 + wave[1] ** 2, wave))[1:]
_ROWS, _COLUMNS = np.array(_WAVES[: 8 * SKETCH_BYTES]).T
_COSINES = np.cos(np.pi * np.outer(np.arange(GRID), np.arange(GRID) + 0.5) / GRID)


def sketch(image: Image.Image) -> bytes:
    """A fine hash. Its first bytes are the outline."""
    grey = np.asarray(image.convert("F").resize((GRID, GRID), Image.Resampling.BILINEAR))
    strengths = (_COSINES @ grey @ _COSINES.T)[_ROWS, _COLUMNS]
    return np.packbits(strengths > 1e-3).tobytes()  # not 0, which rounding would decide
