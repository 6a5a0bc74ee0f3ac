from collections import Counter, defaultdict

import numpy as np
import pytest
from PIL import Image

from secure_fl.photos.decode import decode
from secure_fl.photos.drawn import draw_leaf
from secure_fl.photos.likeness import DECODED_SIZE, near_duplicates, outline_of, sketch_of
from secure_fl.photos.scan import scan
from tests.photos.samples import encode


def sketch(source):
    return sketch_of(decode(source, DECODED_SIZE))


def forwarded(image):
    """As a messenger would send it."""
    size = (image.width * 4 // 5, image.height * 4 // 5)
    return encode(image.resize(size, Image.Resampling.LANCZOS), quality=70)


def test_the_outline_is_a_stored_format():
    y, x = np.mgrid[:300, :400]
    pixels = np.stack([x * y // 97, x * x // 211 + y, y * y // 53 + 3 * x], -1).astype(np.uint8)
    assert outline_of(sketch(encode(Image.fromarray(pixels), "PNG"))).hex() == "000143"


def test_copies_are_near_duplicates_and_look_alikes_are_not():
    leaves = [draw_leaf("healthy", np.random.default_rng(seed)) for seed in range(30)]
    sketches = [sketch(encode(leaf, quality=95)) for leaf in leaves]
    copies = [sketch(forwarded(leaf)) for leaf in leaves]
    assert list(near_duplicates(sketches + copies)) == [(30 + n, n) for n in range(30)]
    assert len(set(map(outline_of, sketches))) == 30
    assert sum(outline_of(a) == outline_of(b) for a, b in zip(sketches, copies, strict=True)) >= 24


@pytest.mark.slow
def test_real_photos_share_an_outline_with_their_copies_and_little_else(real_photos):
    """Prints the figures in docs/photos.md."""
    classes = defaultdict(list)
    for folder in real_photos.glob("*/train"):
        for photo in scan(folder).photos:
            classes[folder, photo.label].append(photo)
    # Photos that share an outline move together, which widens the spread of the holdout's share.
    widening = [
        np.sqrt(sum(n * n for n in Counter(p.outline for p in photos).values()) / len(photos))
        for photos in classes.values()
    ]
    same, near = [], []
    for photo in (photo for photos in classes.values() for photo in photos[:40]):
        copy = sketch(forwarded(decode(photo.path, 1024)))
        same.append(outline_of(copy) == photo.outline)
        near.append(list(near_duplicates([sketch(photo.path), copy])) == [(1, 0)])
    print(f"{len(same)} copies: {np.mean(same):.1%} same outline, {np.mean(near):.1%} reported")
    print(f"{len(classes)} classes: spread at most {max(widening):.2f} times a fair draw's")
    assert np.mean(same) > 0.9
    assert np.mean(near) > 0.99
    assert max(widening) < 1.15
