"""Sums that one photo can move by at most 1."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ROUNDING = 1e-12  # of a squared length, so that terms which cancel can't hide it


def clipped_sum(left: Floats, right: Floats, limit: float = 1.0) -> Floats:
    """Σ over photos of a matrix, clipped to length `limit` and divided by it.

    A photo's matrix is Σ over its terms of left ⊗ right, so its views are clipped together.
    Both are photos × terms × values. The matrices are never formed: their lengths follow from
    inner products. One that is not finite counts as zero, since refusing would leak.
    """
    left, right = np.asarray(left, np.float64), np.asarray(right, np.float64)
    with np.errstate(all="ignore"):
        products = (left @ left.mT) * (right @ right.mT)
        squares = (products + ROUNDING * abs(products)).sum(axis=(1, 2))
    finite = np.isfinite(squares)
    if not finite.all():
        left, right, squares = left[finite], right[finite], squares[finite]
    scaled = left / np.sqrt(squares.clip(min=limit**2))[:, None, None]
    return np.tensordot(scaled, right, axes=([0, 1], [0, 1]))
