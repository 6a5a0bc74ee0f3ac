"""Five field conditions to test under.

They share no code with `photos.degrade`, and their means differ from its: a model that had only
learnt training's own tricks would fail here.
"""

import io
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from secure_fl.models.model import Array
from secure_fl.photos.degrade import image_of, pixels_of

Condition = Callable[[Image.Image, Generator], Image.Image]


def _sunny_angle(image: Image.Image, rng: Generator) -> Image.Image:
    """Turned by 10° to 25° and sheared, brightened by a gamma, under dappled shade."""
    turn = np.radians(rng.uniform(10, 25)) * rng.choice([-1, 1])
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    pixels = _warp(pixels_of(image), rotation @ [[1, rng.uniform(-0.15, 0.15)], [0, 1]], 0)
    dapples = Image.fromarray(rng.random((4, 4), np.float32))
    shade = pixels_of(dapples.resize(image.size, Image.Resampling.BICUBIC))[..., None]
    light = 1.1 - 0.4 * ((shade - 0.55) * 8).clip(0, 1)
    return image_of(255 * (pixels / 255) ** rng.uniform(0.7, 0.85) * light)


def _overcast_noise(image: Image.Image, rng: Generator) -> Image.Image:
    """Dimmed by a quarter or more, hazy and grey, with noise that grows with the light."""
    pixels = pixels_of(image)
    pixels = 0.7 * pixels + 0.3 * pixels.mean(axis=2, keepdims=True)
    pixels = (0.8 * pixels + 0.2 * 128) * rng.uniform(0.6, 0.75)
    return image_of(rng.poisson(pixels * 1.5) / 1.5)


def _defocus(image: Image.Image, rng: Generator) -> Image.Image:
    """Zoomed by up to a tenth, blurred by a lens's disc, and smeared in any direction."""
    unit = image.width / 224
    pixels = _warp(pixels_of(image), np.eye(2) * rng.uniform(0.9, 1.1), 0)
    reach, heading = round(5 * unit), rng.uniform(0, np.pi)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1] / unit
    along = (across * np.cos(heading) + down * np.sin(heading)).clip(-1.5, 1.5)
    distance = np.hypot(across - along * np.cos(heading), down - along * np.sin(heading))
    kernel = (rng.uniform(1, 2) + 0.5 - distance).clip(0, 1)
    return image_of(ndimage.convolve(pixels, (kernel / kernel.sum())[..., None]))


def _jpeg_and_cast(image: Image.Image, rng: Generator) -> Image.Image:
    """Tinted by an offset, then saved twice, at two sizes, as a forwarded photo is."""
    warmth = rng.uniform(8, 18) * rng.choice([-1, 1])
    size, image = image.size, image_of(pixels_of(image) + warmth * np.array([1, 0.2, -1]))
    for side, quality in ((image.width * 5 // 4, 60), (image.width, int(rng.integers(25, 50)))):
        file = io.BytesIO()
        image.resize((side, side)).save(file, "JPEG", quality=quality)
        image = Image.open(file)
    return image.resize(size)


def _off_centre(image: Image.Image, rng: Generator) -> Image.Image:
    """Shifted by 10% to 20% each way, and up to half a stop too dark or too bright."""
    shift = rng.uniform(0.1, 0.2, 2) * rng.choice([-1, 1], 2) * image.width
    return image_of(_warp(pixels_of(image), np.eye(2), shift) * 2 ** rng.uniform(-0.5, 0.5))


def _warp(pixels: Array, matrix: Array, shift: Array | float) -> Array:
    """About the centre. The photo's mirror image fills what comes into view."""
    centre = np.array(pixels.shape[:2]) / 2
    offset = centre - matrix @ centre + shift
    planes = np.moveaxis(pixels, 2, 0)
    return np.dstack(
        [ndimage.affine_transform(p, matrix, offset, order=1, mode="mirror") for p in planes]
    )


CONDITIONS: dict[str, Condition] = {
    "sunny angle": _sunny_angle,
    "overcast noise": _overcast_noise,
    "defocus": _defocus,
    "JPEG and cast": _jpeg_and_cast,
    "off-centre": _off_centre,
}
