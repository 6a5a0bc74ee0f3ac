"""Random views of a photo, so that fine-tuning never sees the same picture twice."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from secure_fl.photos.degrade import degrade

TURN = np.radians(20)
SHEAR = 0.2
ZOOM = (0.8, 1.5)
DEGRADED = 0.3  # the share of views that also suffer field conditions
UNWARPED = 0.15  # the share left as sharp as the photos that the model will meet


def augment(image: Image.Image, rng: Generator) -> Image.Image:
    """Flip, turn, shear and zoom a square image, and sometimes degrade it."""
    pixels = np.rot90(np.asarray(image), int(rng.integers(4)))  # a leaf has no right way up
    if rng.random() < 0.5:
        pixels = pixels[:, ::-1]
    view = Image.fromarray(pixels) if rng.random() < UNWARPED else _warp(pixels, rng)
    return degrade(view, rng) if rng.random() < DEGRADED else view


def _warp(pixels: NDArray[np.uint8], rng: Generator) -> Image.Image:
    # Mirrored edges, since blank corners would tell an augmented photo from a real one.
    side, half = len(pixels), len(pixels) // 2
    padded = Image.fromarray(np.pad(pixels, ((half, half), (half, half), (0, 0)), "symmetric"))
    turn, zoom = rng.uniform(-TURN, TURN), rng.uniform(*ZOOM)
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    matrix = rotation @ np.array([[1, rng.uniform(-SHEAR, SHEAR)], [0, 1]]) / zoom
    centre = padded.width / 2 + rng.uniform(-half, half, 2) * abs(1 - 1 / zoom)
    affine = np.column_stack([matrix, centre - matrix.sum(axis=1) * side / 2])
    return padded.transform(
        (side, side), Image.Transform.AFFINE, affine.ravel().tolist(), Image.Resampling.BILINEAR
    )
