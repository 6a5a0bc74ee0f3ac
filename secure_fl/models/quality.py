"""Whether a photo is fit to judge at all."""

from typing import Literal

import numpy as np
from PIL import Image

Flaw = Literal["dark", "blurred"]

SIDE = 224  # the limits hold at this size
DARKEST = 40  # of 255, for the photo's brightest twentieth
SOFTEST = 0.085  # what a blur of three pixels leaves of most leaves


def flaw_of(image: Image.Image) -> Flaw | None:
    grey = np.asarray(image.convert("L").resize((SIDE, SIDE)), np.float32)
    if np.percentile(grey, 95) < DARKEST:
        return "dark"
    return "blurred" if sharpness(grey) < SOFTEST else None


def sharpness(grey: np.typing.NDArray[np.float32]) -> float:
    """The strongest edges against the photo's contrast, so a soft background doesn't count."""
    around = grey[:-4, 2:-2] + grey[4:, 2:-2] + grey[2:-2, :-4] + grey[2:-2, 4:]
    edges = np.abs(grey[2:-2, 2:-2] - around / 4)
    return float(np.percentile(edges, 99) / (grey.std() + 10))
