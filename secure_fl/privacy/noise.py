"""Gaussian noise that no seed can repeat."""

import math
import os

import numpy as np
import scipy
from numpy.typing import NDArray


def gaussian(shape: tuple[int, ...], sigma: float) -> NDArray[np.float64]:
    """Independent draws of N(0, σ²), from the operating system's CSPRNG."""
    words = np.frombuffer(os.urandom(8 * math.prod(shape)), np.int64)
    # One bit picks the side and 63 a quantile of the lower half, where floats are densest,
    # so both tails are as fine and reach 9σ.
    quantiles = ((words & (2**63 - 1)) + 0.5) / 2.0**64
    draws: NDArray[np.float64] = np.copysign(scipy.special.ndtri(quantiles), words) * sigma
    return draws.reshape(shape)
