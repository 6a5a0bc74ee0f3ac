"""A real model, and photos of the kinds that farmers send."""

import io
from functools import cache

from PIL import ExifTags, Image

from tests.services.stack import cli

SECRET = "Plot 7, behind the school"
MARKUP = '<img src=x onerror="document.title=1"> **bold** [link](/x) :smile: =1+1'


@cache
def model_of(drawn):
    out = drawn / "clinic-model"
    cli("simulate", drawn / "train", "--members", 3, "--out", out, "--json")
    return out / "model.safetensors"


def leaf(drawn, label, number=0):
    """One that the model was trained on, so that no test hangs on its accuracy."""
    return sorted((drawn / "train" / label).iterdir())[number]


def jpeg(image, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=95, **options)
    return file.getvalue()


def dark():
    return jpeg(Image.new("RGB", (640, 480), (6, 8, 5)))


def with_metadata(path):
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = SECRET
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (1.0, 2.0, 3.0)
    with Image.open(path) as image:
        return jpeg(image, exif=exif, comment=SECRET, xmp=SECRET.encode())
