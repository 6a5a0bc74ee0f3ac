import os
import sys
import zipfile

import pytest

from secure_fl.errors import SecureFLError
from secure_fl.photos import archive
from secure_fl.photos.decode import decode
from secure_fl.photos.find import find_photos
from secure_fl.photos.photo import Crop
from secure_fl.photos.scan import scan
from tests.photos.samples import labels_of, photo_bytes, reasons_of, write, write_zip

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
A, B, C = map(photo_bytes, "abc")


@pytest.fixture(params=["folder", "zip"])
def holding(request, tmp_path):
    if request.param == "zip":
        return lambda names: write_zip(tmp_path / "photos.zip", names)
    return lambda names: write(tmp_path / "photos", names)


def test_clutter_is_passed_over(holding):
    clutter = [".hidden.jpg", "._1.jpg", "Thumbs.db", "clip.MP4", ".cache/1.jpg"]
    files = {f"rust/{name}": B for name in clutter} | {"__MACOSX/rust/1.jpg": C}
    files |= {"rust/notes.txt": b"rain", "rust/desktop.ini": b"", "rust/1.jpg": A}
    found = scan(holding(files))
    assert ([photo.path.name for photo in found.photos], found.skipped) == (["1.jpg"], [])


def test_any_extension_or_none(holding):
    assert len(scan(holding(["a/1.JPG", "a/2.png", "a/3", "a/4.txt", "a/5.jpg_large"])).photos) == 5


def test_bad_files_are_named_with_their_reasons(holding):
    bad = {"cut.jpg": B[:-100], "empty.jpg": b"", "page.jpg": b"<html>", "more.rar": b"Rar!"}
    root = holding({f"rust/{name}": data for name, data in (bad | {"1.jpg": A}).items()})
    found = scan(root)
    assert [file.path for file in found.skipped] == [root / "rust" / name for name in sorted(bad)]
    for file, word in zip(found.skipped, ["cut short", "empty", "archive", "not a"], strict=True):
        assert word in file.reason


def test_duplicates_count_once_and_conflicts_not_at_all(holding):
    root = holding({"x/1.jpg": A, "X_/2.jpg": A, "x/3.jpg": B, "y/4.jpg": B, "y/5.jpg": C})
    found = scan(root)
    assert sorted(photo.label.lower()[0] for photo in found.photos) == ["x", "y"]
    reasons = reasons_of(found)
    assert reasons["1.jpg"] == f"it is a duplicate of {root / 'X_/2.jpg'}"
    assert reasons["3.jpg"] == reasons["4.jpg"]
    assert "conflicting labels" in reasons["3.jpg"]


def test_a_copy_under_an_alias_is_no_conflict(tmp_path):
    write(tmp_path, {"rust/1.jpg": A, "ferrugem/1.jpg": A})
    crops = [Crop(name="", classes=("rust",))]
    assert len(scan(tmp_path, crops=crops, aliases={"ferrugem": "rust"}).photos) == 1


def test_a_scan_changes_nothing_and_stores_no_pixels_or_names(holding, tmp_path, monkeypatch):
    monkeypatch.setenv("SECURE_FL_CACHE", str(tmp_path / "cache"))
    root = holding({"rust/Ana's farm.jpg": A + b"GPS 0.3476 N"})

    def files():
        paths = [path for path in tmp_path.rglob("*") if path.is_file()]
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}

    before = files()
    (photo,) = scan(root).photos
    assert decode(photo.path, 32) == decode(A, 32)
    after = files()
    assert before.items() <= after.items()
    (index,) = after.keys() - before.keys()
    assert index.is_relative_to(tmp_path / "cache")
    assert len(after[index][1]) < 200
    assert not any(text in after[index][1] for text in (b"Ana", b"rust", b"GPS"))


def test_remarks_stay_short(tmp_path):
    write(tmp_path, {"a/good.jpg": A} | {f"a/{number}.jpg": b"" for number in range(8)})
    remarks = scan(tmp_path).remarks()
    assert len(remarks) == 6
    assert "3 more" in remarks[-1]


@posix
def test_links_are_followed_and_loops_end(tmp_path):
    root = write(tmp_path / "photos", ["b/1.jpg"])
    write(tmp_path, ["elsewhere/2.jpg", "private/3.jpg"])
    links = {"a": root / "b", "c": tmp_path / "elsewhere", "b/loop": root, "b/up": tmp_path}
    links |= {"b/self.jpg": root / "b/self.jpg", "b/dead.jpg": tmp_path / "gone"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "b/pipe.jpg")
    found = scan(root)
    assert labels_of(found, root) == {"b/1.jpg": ("", "b"), "c/2.jpg": ("", "c")}
    assert set(reasons_of(found)) == {"a", "loop", "up", "self.jpg", "dead.jpg", "pipe.jpg"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_text(tmp_path):
    write(tmp_path, {"caf\udce9/1.jpg": A, "caf\udce8/2.jpg": B, "a/\x1b[2J\n.jpg": b""})
    found = scan(tmp_path)
    assert [photo.label for photo in found.photos] == [r"caf\udce8", r"caf\udce9"]
    assert found.remarks()[0].isprintable()


def test_zip_entries_cannot_point_outside(tmp_path):
    outside = ["../x/1.jpg", "/x/2.jpg", "C:/x/3.jpg", "x\\..\\..\\4.jpg"]
    root = write_zip(tmp_path / "photos.zip", [*outside, "x\\5.jpg"])
    found = scan(root)
    assert labels_of(found, root) == {"x/5.jpg": ("", "x")}
    assert len(found.skipped) == 4
    assert list(tmp_path.iterdir()) == [root]


@pytest.mark.parametrize(("encoding", "system"), [("utf-8", 3), ("cp850", 0)])
def test_zip_names_from_macos_and_windows(encoding, system, tmp_path):
    name = "sã".encode(encoding)
    entry = zipfile.ZipInfo("#" * len(name) + "/1.jpg")
    entry.create_system = system
    root = write_zip(tmp_path / "photos.zip", {entry: A})
    root.write_bytes(root.read_bytes().replace(b"#" * len(name) + b"/1", name + b"/1"))
    assert scan(root).photos[0].label == "sã"


def test_a_zip_that_expands_too_far_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "ANY_EXPANSION_BYTES", 1000)
    root = write_zip(tmp_path / "big.zip", {"a/1.jpg": bytes(1_000_000)})
    with pytest.raises(SecureFLError, match=r"big\.zip: the ZIP expands"):
        scan(root)


def test_bad_zips_in_a_folder_are_skipped(tmp_path):
    write(tmp_path, ["a/1.jpg"])
    write_zip(tmp_path / "a/odd.zip", ["2.jpg"], zipfile.ZIP_BZIP2)
    whole = write_zip(tmp_path / "a/cut.zip", ["3.jpg"], zipfile.ZIP_STORED).read_bytes()
    locked = bytearray(whole.replace(b"3.jpg", b"4.jpg"))
    locked[locked.index(b"PK\1\2") + 8] |= archive.ENCRYPTED
    changed = whole.replace(b"JFIF", b"JFIX")
    write(tmp_path, {"a/cut.zip": whole[:-30], "a/locked.zip": locked, "a/changed.zip": changed})
    reasons = reasons_of(scan(tmp_path))
    words = {"cut.zip": "cut short", "2.jpg": "unusual", "3.jpg": "damaged", "4.jpg": "password"}
    assert reasons.keys() == words.keys()
    assert all(word in reasons[name] for name, word in words.items())


def test_the_finder_takes_files_folders_and_zips(tmp_path):
    write(tmp_path, ["folder/1.jpg", "folder/deep/2.jpg", "named.txt"])
    write_zip(tmp_path / "more.zip", ["3.jpg"])
    roots = [tmp_path / name for name in ("named.txt", "folder", "more.zip", "folder/1.jpg")]
    names = [path.name for path in find_photos(*roots).photos]
    assert names == ["named.txt", "1.jpg", "2.jpg", "3.jpg"]
    with pytest.raises(SecureFLError, match="does not exist"):
        find_photos(tmp_path / "gone")
