"""The copies of a photo that are kept or shown. They hold its pixels and nothing else."""

import io
import threading

from PIL import Image

from secure_fl.photos.decode import decode

KEPT_SIDE = 1600
PREVIEW_SIDE = 560

_decoding = threading.Semaphore(2)  # a large PNG takes hundreds of megabytes while it is open


def shrink(photo: bytes, side: int) -> bytes:
    """An upright JPEG, at most `side` pixels each way."""
    with _decoding:
        image = decode(photo, side * 3 // 4)
        image.thumbnail((side, side))
    return _encode(image, quality=92 if side >= KEPT_SIDE else 70)


def cut(jpeg: bytes, box: tuple[float, float, float, float]) -> bytes:
    image = decode(jpeg, PREVIEW_SIDE)
    left, top, right, bottom = box
    width, height = image.size
    return _encode(image.crop((left * width, top * height, right * width, bottom * height)), 70)


def _encode(image: Image.Image, quality: int) -> bytes:
    image.info.clear()  # Pillow would carry a comment over
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()
