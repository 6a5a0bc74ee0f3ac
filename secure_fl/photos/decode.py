"""The one way from a file to pixels, for training, diagnosis and the web pages alike."""

import errno
import io
import struct
import threading
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from secure_fl.photos.archive import check_size, open_file
from secure_fl.photos.photo import PhotoError

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP")
MAX_STREAMED_PIXELS = 250_000_000
MAX_PIXELS = 110_000_000
MAX_ASPECT = 50  # a full-circle panorama is about 10 to 1
LARGE_PIXELS = 8_000_000  # such photos take turns, so threads don't multiply their memory
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener(thumbnails=False)  # a whole thumbnail may hide a broken photo
Image.MAX_IMAGE_PIXELS = MAX_STREAMED_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # refused below
warnings.filterwarnings("ignore", category=UserWarning, module="PIL")  # about odd metadata
_large = threading.Lock()


def decode(source: Path | bytes, size: int) -> Image.Image:
    """Upright RGB pixels without metadata, shrunk cheaply to a shorter side of `size` or more."""
    path = source if isinstance(source, Path) else None
    if isinstance(source, bytes):
        check_size(len(source), None)
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else open_file(source) as file:
            return decode_file(file, size, path)
    except OSError as error:
        raise PhotoError(unreadable(error), path) from error


def decode_file(file: BinaryIO, size: int, path: Path | None) -> Image.Image:
    """A `PhotoError` is about the file's content, an `OSError` about the disk."""
    try:
        with Image.open(file, formats=FORMATS) as image:
            _check_shape(image, path)
            large = image.width * image.height > LARGE_PIXELS and not _streams(image)
            with _large if large else nullcontext():
                return _pixels(image, size)
    except (PhotoError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(MAX_STREAMED_PIXELS, path) from error
    except UnidentifiedImageError as error:
        reason = "it is not a JPEG, PNG, WebP, HEIC, TIFF or BMP photo"
        raise PhotoError(reason, path) from error
    except Exception as error:  # Pillow's plugins raise many kinds on bad input
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise PhotoError("it is cut short or damaged; copy it again", path) from error


def unreadable(error: OSError) -> str:
    return f"it can't be read ({error.strerror})"


def _too_large(limit: int, path: Path | None) -> PhotoError:
    return PhotoError(f"it is over {limit // 10**6} megapixels; save a smaller copy", path)


def _streams(image: Image.Image) -> bool:
    """Whether it shrinks as it is read, as a camera's JPEG does, and is never held whole."""
    return image.format in ("JPEG", "MPO") and not image.info.get("progressive")


def _check_shape(image: Image.Image, path: Path | None) -> None:
    limit = MAX_STREAMED_PIXELS if _streams(image) else MAX_PIXELS
    if image.width * image.height > limit:
        raise _too_large(limit, path)
    if max(image.size) > MAX_ASPECT * min(image.size):
        raise PhotoError(f"one side is over {MAX_ASPECT} times the other; crop it", path)
    if image.mode in ("I", "F"):  # these have no agreed value for white
        raise PhotoError("its pixels are 32-bit or signed; save it with 8 or 16 bits", path)


def _pixels(image: Image.Image, size: int) -> Image.Image:
    image.draft(None, (size, size))
    image.load()
    turn = _turn(image)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    image = image.reduce(max(1, min(image.size) // size))
    # Pasting into a new image leaves the metadata behind, and puts white behind transparency.
    plain = Image.new("RGB", image.size, "white")
    plain.paste(image, mask=image if mode == "RGBA" else None)
    return plain if turn is None else plain.transpose(turn)


def _turn(image: Image.Image) -> Image.Transpose | None:
    """Not `ImageOps.exif_transpose`, which rewrites the metadata and fails where that is odd."""
    try:
        return UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):
        return None
