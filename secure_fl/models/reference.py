"""Public drawn images. Features are standardised on them, so no one can steer the constants."""

import random
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from secure_fl.photos.degrade import image_of, pixels_of

COUNT = 128


def reference_images(size: int) -> Iterator[Image.Image]:
    """Ellipses of all sizes, blurred and grainy, the same on every machine."""
    # Both generators' streams are frozen across versions, unlike numpy's default one.
    draw, grain = random.Random(0).random, np.random.RandomState(0)

    def colour() -> tuple[int, int, int]:
        light = 40 + 180 * draw()
        red, green, blue = (int(light + 150 * (draw() - 0.5)) for _ in range(3))
        return red, green, blue

    for _ in range(COUNT):
        image = Image.new("RGB", (size, size), colour())
        pen = ImageDraw.Draw(image)
        for radius in sorted(0.4 * 0.02 ** draw() for _ in range(int(6 * 30 ** draw())))[::-1]:
            x, y = size * draw(), size * draw()
            wide, tall = (size * radius * (0.3 + draw()) for _ in range(2))
            pen.ellipse((x - wide, y - tall, x + wide, y + tall), colour())
        pixels = pixels_of(image.filter(ImageFilter.GaussianBlur(2 * draw())))
        yield image_of(pixels + grain.normal(0, 12 * draw(), (size, size, 1)))
