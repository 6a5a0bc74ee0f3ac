"""Small photos with known content."""

import io
import zipfile
import zlib

import numpy as np
from PIL import Image


def pattern(seed, size=(32, 32)):
    """Smooth, and unlike that of any other seed."""
    cells = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def encode(image, kind="JPEG", **options):
    data = io.BytesIO()
    image.save(data, kind, **options)
    return data.getvalue()


def photo_bytes(name):
    return encode(pattern(zlib.crc32(name.encode(errors="replace"))))


def contents(names):
    return names if isinstance(names, dict) else {name: photo_bytes(name) for name in names}


def write(root, names):
    """A list of names gets a different photo each; a dict gives each name's bytes."""
    for name, data in contents(names).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def write_zip(path, names, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in contents(names).items():
            archive.writestr(name, data)
    return path


def labels_of(found, root):
    return {
        photo.path.relative_to(root).as_posix(): (photo.crop, photo.label) for photo in found.photos
    }


def reasons_of(found):
    return {file.path.name: file.reason for file in found.skipped}
