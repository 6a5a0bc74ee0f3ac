"""What the field does to a photo, imitated so that training has met it."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageFilter

ALONGSIDE = 0.15  # the chance of each further degradation
STRAYING = 0.6  # the chance that a frame which may leave the photo does


def degrade(image: Image.Image, rng: Generator) -> Image.Image:
    """One of the five degradations, now and then with others. The size stays the same."""
    if rng.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    chosen = rng.integers(len(DEGRADATIONS))
    for index, apply in enumerate(DEGRADATIONS):
        if index == chosen or rng.random() < ALONGSIDE:
            image = apply(image, rng)
    return image


def pixels_of(image: Image.Image) -> NDArray[np.float32]:
    return np.asarray(image, np.float32)


def image_of(pixels: NDArray[Any]) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))


def _sunny_angle(image: Image.Image, rng: Generator) -> Image.Image:
    image = _reframe(image, rng, turn=rng.uniform(-0.5, 0.5), skew=0.08, stray=0.1)
    heading, edge = rng.uniform(0, 2 * np.pi), rng.uniform(-0.3, 0.3)
    across, down = (np.linspace(-0.5, 0.5, side, dtype=np.float32) for side in image.size)
    depth = across * float(np.cos(heading)) + down[:, None] * float(np.sin(heading)) - edge
    shadow = (depth * rng.uniform(3, 30)).clip(0, 1) * rng.uniform(0.1, 0.55)
    return image_of(pixels_of(image) * (rng.uniform(1.05, 1.5) * (1 - shadow))[..., None])


def _off_centre(image: Image.Image, rng: Generator) -> Image.Image:
    image = _reframe(image, rng, zoom=rng.uniform(1.1, 1.5), stray=0.45)
    return ImageEnhance.Brightness(image).enhance(rng.uniform(0.65, 1.35))


def _defocus(image: Image.Image, rng: Generator) -> Image.Image:
    image = _reframe(image, rng, zoom=rng.uniform(1, 1.15))
    unit = min(image.size) / 224
    shake = [rng.uniform(0, 3) * unit, 0.0]
    rng.shuffle(shake)
    image = image.filter(ImageFilter.BoxBlur(shake))
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.8) * unit))


def _overcast_noise(image: Image.Image, rng: Generator) -> Image.Image:
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.5, 0.95))
    pixels = pixels_of(ImageEnhance.Contrast(image).enhance(rng.uniform(0.55, 0.95)))
    grain = rng.standard_normal((*pixels.shape[:2], rng.choice([1, 3, 3])), np.float32)
    return image_of(pixels * rng.uniform(0.55, 0.95) + grain * rng.uniform(1, 13))


def _jpeg_and_cast(image: Image.Image, rng: Generator) -> Image.Image:
    warmth, tint = rng.uniform(-0.18, 0.18), rng.uniform(-0.05, 0.05)
    gains = np.array([1 + warmth, 1 + tint, 1 - warmth], np.float32)
    file = io.BytesIO()
    image_of(pixels_of(image) * gains).save(file, "JPEG", quality=int(rng.integers(15, 70)))
    return Image.open(file).convert("RGB")


def _reframe(
    image: Image.Image,
    rng: Generator,
    *,
    turn: float = 0,
    skew: float = 0,
    zoom: float = 1,
    stray: float = 0,
) -> Image.Image:
    """Look again through a turned and skewed frame, which closes in or strays off the photo."""
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) + rng.uniform(-2, 2, (4, 2)) * skew
    corners = corners @ rotation
    scene = image
    if stray and rng.random() < STRAYING:
        corners += rng.uniform(-stray, stray, 2)
        scene = _surrounded(image, rng)
    else:
        corners /= np.abs(corners).max() * zoom
        corners += rng.uniform(-1, 1, 2) * (1 - 1 / zoom)
    frame = ((corners * image.size + scene.size) / 2).ravel().tolist()
    return scene.transform(image.size, Image.Transform.QUAD, frame, Image.Resampling.BILINEAR)


def _surrounded(image: Image.Image, rng: Generator) -> Image.Image:
    """In the middle of something plain, or of more foliage."""
    size = (2 * image.width, 2 * image.height)
    if rng.random() < 1 / 3:
        scene = image.resize(size, Image.Resampling.BILINEAR).rotate(180)
    else:
        colour = 200 * rng.random() ** 2 * rng.uniform(0.7, 1.2, 3)
        scene = Image.new("RGB", size, tuple(map(int, colour)))
    scene.paste(image, (image.width // 2, image.height // 2))
    return scene


# In the order that light meets them: the scene, the lens, the sensor, the file.
DEGRADATIONS: tuple[Callable[[Image.Image, Generator], Image.Image], ...] = (
    _sunny_angle,
    _off_centre,
    _defocus,
    _overcast_noise,
    _jpeg_and_cast,
)
