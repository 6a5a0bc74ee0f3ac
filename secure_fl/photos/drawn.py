"""Leaves drawn by code, for the demo and the tests. They say nothing about real plants."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIZE = 256
Colour = tuple[int, int, int]


def _vary(colour: Colour, spread: float, rng: np.random.Generator) -> Colour:
    red, green, blue = np.clip(colour + rng.normal(0, spread, 3), 0, 255).astype(int).tolist()
    return red, green, blue


def _mottled(colour: Colour, grain: int, depth: float, rng: np.random.Generator) -> Image.Image:
    patches = np.clip(colour * rng.normal(1, depth, (grain, grain, 1)), 0, 255).astype(np.uint8)
    return Image.fromarray(patches).resize((SIZE, SIZE), Image.Resampling.BICUBIC)


def _healthy(pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    """No marks."""


def _rust(pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    """Many small orange pustules in yellow halos."""
    for x, y in rng.uniform(0.15, 0.85, (rng.integers(70, 140), 2)) * SIZE:
        radius = rng.uniform(1.2, 2.8)
        pen.circle((x, y), radius * 1.8, _vary((190, 185, 70), 8, rng))
        pen.circle((x, y), radius, _vary((170, 80, 25), 10, rng))


def _leaf_spot(pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    """A few large, angular, dead patches with dark rims."""
    for centre in rng.uniform((0.33, 0.25), (0.67, 0.8), (rng.integers(5, 10), 2)) * SIZE:
        angles = (np.arange(7) + rng.uniform(0, 0.7, 7)) * 2 * np.pi / 7
        rays = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(8, 19, (7, 1))
        for scale, colour in ((1.2, (135, 140, 55)), (1, (60, 42, 30)), (0.6, (135, 115, 90))):
            pen.polygon((centre + scale * rays).ravel().tolist(), _vary(colour, 6, rng))


MARKS: dict[str, Callable[[ImageDraw.ImageDraw, np.random.Generator], None]] = {
    "healthy": _healthy,
    "leaf_spot": _leaf_spot,
    "rust": _rust,
}


def draw_leaf(label: str, rng: np.random.Generator) -> Image.Image:
    green = _vary((68, 132, 52), 9, rng)
    blade = _mottled(green, 7, 0.09, rng)
    pen = ImageDraw.Draw(blade)
    vein = _vary((135, 178, 100), 6, rng)
    middle, tip, base = SIZE / 2, SIZE * 0.04, SIZE * 0.88
    for y in np.linspace(SIZE * 0.25, base, rng.integers(6, 9)):
        for side in (-1, 1):
            pen.line(
                [(middle, y), (middle + side * 45, y - 26), (middle + side * 95, y - 75)], vein
            )
    pen.line([(middle, tip), (middle, SIZE)], vein, 3)
    MARKS[label](pen, rng)

    along = np.linspace(0, 1, 48)
    width = np.sin(np.pi * along ** rng.uniform(1.3, 1.7)) ** 0.75 * rng.uniform(0.27, 0.36) * SIZE
    height = tip + along * (base - tip)
    edge = [np.stack([middle + side * width, height], 1)[::side] for side in (1, -1)]
    shape = Image.new("L", (SIZE, SIZE))
    pen = ImageDraw.Draw(shape)
    pen.polygon(np.concatenate(edge).ravel().tolist(), 255)
    pen.line([(middle, base - 4), (middle, SIZE - 4)], 255, 4)

    blade.putalpha(shape.filter(ImageFilter.BoxBlur(0.7)))
    x, y = rng.uniform(-14, 14, 2)
    leaf = blade.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, translate=(x, y))
    photo = _mottled(_vary((112, 90, 68), 6, rng), 28, 0.13, rng)
    photo.paste((45, 36, 28), (4, 5), leaf.getchannel("A"))  # its shadow
    photo.paste(leaf, mask=leaf)
    light = rng.uniform(0.8, 1.2) + 0.025 * rng.standard_normal((SIZE, SIZE, 1), np.float32)
    return Image.fromarray(np.clip(np.asarray(photo) * light, 0, 255).astype(np.uint8))


def draw_leaves(folder: Path, per_class: int, seed: int = 0) -> None:
    """Write `<class>/*.jpg`. Other seeds give other leaves, under other names."""
    for position, label in enumerate(MARKS):
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number in range(per_class):
            leaf = draw_leaf(label, np.random.default_rng([seed, position, number]))
            leaf.save(folder / label / f"drawn-{seed}-{number:04}.jpg", quality=88)
