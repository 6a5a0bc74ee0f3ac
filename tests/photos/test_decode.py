import pickle
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from secure_fl.photos import archive
from secure_fl.photos.decode import FORMATS, decode
from secure_fl.photos.photo import PhotoError
from tests.photos.samples import encode, pattern

COLOURS = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 40]]], np.uint8)
QUARTERS = Image.fromarray(COLOURS).resize((96, 64), Image.Resampling.NEAREST)


def quarters(image):
    assert image.mode == "RGB"
    rows, columns = ([side // 4, 3 * side // 4] for side in (image.height, image.width))
    return np.asarray(image, int)[np.ix_(rows, columns)]


def assert_shows(image, colours, tolerance=8):
    assert np.abs(quarters(image) - colours).max() <= tolerance


def exif_of(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("kind", FORMATS)
def test_content_decides_the_format_not_the_extension(kind, tmp_path):
    (tmp_path / "leaf.GIF").write_bytes(encode(QUARTERS, kind))
    assert_shows(decode(tmp_path / "leaf.GIF", 64), COLOURS)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(kind, orientation):
    stored = QUARTERS.copy()
    stored.getexif()[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(stored)))
    image = decode(encode(stored, kind, exif=exif_of(orientation).tobytes()), 32)
    assert image.size == (48, 32)
    assert_shows(image, COLOURS)


@pytest.mark.parametrize("exif", [exif_of(0), exif_of(9), b"Exif\0\0junk", b"Exif\0\0II*\0\xff"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_broken_metadata_does_not_cost_the_photo(exif, kind):
    assert_shows(decode(encode(QUARTERS, kind, exif=exif), 64), COLOURS)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("P", "PNG"), ("P", "BMP"), ("RGBA", "WEBP"), ("CMYK", "JPEG"), ("CMYK", "TIFF")],
)
def test_colour_modes(mode, kind):
    image = QUARTERS.convert(mode, palette=Image.Palette.ADAPTIVE)
    assert_shows(decode(encode(image, kind), 16), COLOURS)


@pytest.mark.parametrize(("mode", "kind"), [("L", "JPEG"), ("LA", "PNG"), ("L", "HEIF")])
def test_greyscale(mode, kind):
    grey = quarters(QUARTERS.convert("L").convert("RGB"))
    assert_shows(decode(encode(QUARTERS.convert(mode), kind), 16), grey)


@pytest.mark.parametrize(("order", "kind"), [("<", "PNG"), ("<", "TIFF"), (">", "TIFF")])
def test_sixteen_bit_grey_is_scaled_not_clipped(order, kind):
    image = Image.fromarray(np.full((8, 8), 100 * 257, f"{order}u2"))
    assert_shows(decode(encode(image, kind), 8), 100, tolerance=0)


def png(width, height, depth, rows):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, [header, b"IDAT" + zlib.compress(rows), b"IEND"])
    )


def test_sixteen_bit_colour():
    row = b"\0" + struct.pack(">3H", 200 * 257, 100 * 257, 30 * 257) * 8
    assert_shows(decode(png(8, 8, 16, row * 8), 8), [200, 100, 30], tolerance=0)


def test_transparency_shows_white_whatever_it_hides():
    for image, options in [
        (Image.new("RGBA", (8, 8), (9, 200, 9, 0)), {}),
        (Image.new("P", (8, 8)), {"transparency": 0}),
    ]:
        assert_shows(decode(encode(image, "PNG", **options), 4), 255, tolerance=0)


@pytest.mark.parametrize("size", [(8192, 6144), (16000, 2000)], ids=["50 MP", "panorama"])
def test_large_photos_come_out_small(size):
    grey = QUARTERS.convert("L")
    image = decode(encode(grey.resize(size, Image.Resampling.NEAREST)), 224)
    assert 224 <= image.height < 448
    assert image.width / image.height == pytest.approx(size[0] / size[1], rel=0.01)
    assert_shows(image, quarters(grey.convert("RGB")))


def test_a_small_photo_is_not_enlarged():
    assert decode(encode(QUARTERS), 224).size == QUARTERS.size


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF"])
def test_no_metadata_survives(kind):
    exif = exif_of(6)
    exif[ExifTags.Base.Artist] = "A farmer"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "S"
    data = encode(QUARTERS, kind, exif=exif.tobytes())
    assert b"A farmer" in data
    image = decode(data, 64)
    assert image.info == {}
    assert not image.getexif()


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_photo_is_refused_by_name(kind, tmp_path):
    data = encode(pattern(0, (128, 128)), kind)
    (tmp_path / "cut").write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(PhotoError, match="cut: it is cut short"):
        decode(tmp_path / "cut", 16)


def test_a_thumbnail_never_stands_in_for_the_photo():
    image = pattern(0, (128, 128))
    assert decode(encode(image, "HEIF", thumbnails=[64]), 32) == decode(encode(image, "HEIF"), 32)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>", "not a JPEG"),
        (encode(QUARTERS, "GIF"), "not a JPEG"),
        (png(11_000, 11_000, 8, b""), "over 110 megapixels"),
        (png(90_000, 90_000, 8, b""), "megapixels"),
        (png(5000, 1, 8, b""), "50 times"),
        (encode(Image.new("F", (8, 8)), "TIFF"), "32-bit"),
    ],
    ids=range(7),
)
def test_refusals(data, reason):
    with pytest.raises(PhotoError, match=reason):
        decode(data, 64)


def test_only_a_jpeg_that_shrinks_as_it_is_read_has_the_higher_limit(monkeypatch):
    monkeypatch.setattr("secure_fl.photos.decode.MAX_PIXELS", 100)
    assert_shows(decode(encode(QUARTERS), 64), COLOURS)
    with pytest.raises(PhotoError, match="megapixels"):
        decode(encode(QUARTERS, progressive=True), 64)


def test_the_size_limit_holds_for_files_and_uploads(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_FILE_BYTES", 100)
    (tmp_path / "big.jpg").write_bytes(encode(QUARTERS))
    for source in (tmp_path / "big.jpg", encode(QUARTERS)):
        with pytest.raises(PhotoError, match="MB"):
            decode(source, 64)


def test_a_missing_file_is_named_even_across_processes(tmp_path):
    with pytest.raises(PhotoError, match=r"gone\.jpg: it can't be read") as caught:
        decode(tmp_path / "gone.jpg", 64)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("kind", FORMATS)
def test_damage_gives_pixels_or_a_photo_error(kind):
    whole = encode(QUARTERS, kind)

    @given(st.dictionaries(st.integers(0, min(len(whole), 400) - 1), st.integers(0, 255)))
    def check(changes):
        data = bytes(changes.get(position, byte) for position, byte in enumerate(whole))
        try:
            assert decode(data, 16).mode == "RGB"
        except PhotoError as error:
            assert "\n" not in str(error)

    check()
