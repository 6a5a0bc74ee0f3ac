import errno
import io
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from secure_fl.photos import index
from secure_fl.photos.scan import scan
from tests.photos.samples import photo_bytes, write, write_zip

NAMES = [f"rust/{number}.jpg" for number in range(12)]


@pytest.fixture
def reads(tmp_path, monkeypatch):
    """The names of the files that were opened."""
    monkeypatch.setenv("SECURE_FL_CACHE", str(tmp_path / "cache"))
    names, real = [], index.open_file
    monkeypatch.setattr(index, "open_file", lambda path: names.append(path.name) or real(path))
    return names


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "photos", NAMES)


def test_a_rescan_reads_only_what_is_new(root, reads):
    write(root, {"rust/bad.jpg": b"junk"})
    first = scan(root)
    reads.clear()
    assert scan(root) == first
    write(root, ["rust/new.jpg"])
    assert len(scan(root).photos) == 13
    assert reads == ["new.jpg"]


def test_so_does_that_of_a_zip(tmp_path, reads):
    scan(write_zip(tmp_path / "photos.zip", NAMES))
    reads.clear()
    assert len(scan(write_zip(tmp_path / "photos.zip", [*NAMES, "rust/new.jpg"])).photos) == 13
    assert reads == ["new.jpg"]


@pytest.mark.skipif(os.name != "posix", reason="Windows records no time of change")
def test_a_change_is_seen_even_with_the_same_size_and_date(root, reads):
    path = root / "rust/0.jpg"
    path.write_bytes(photo_bytes("a").ljust(2000))
    old, before = scan(root).photos[0], path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(photo_bytes("b").ljust(2000))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert scan(root).photos[0].digest != old.digest


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-9] + bytes(9)]
)
def test_a_damaged_index_is_rebuilt(root, reads, tmp_path, damage):
    first = scan(root)
    (file,) = (tmp_path / "cache/scans").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert scan(root) == scan(root) == first
    assert len(reads) == 24


def test_an_index_of_another_version_is_rebuilt(root, reads, monkeypatch):
    scan(root)
    monkeypatch.setattr(index, "VERSION", index.VERSION + 1)
    scan(root)
    assert len(reads) == 24


def test_an_interrupted_scan_resumes(root, reads, monkeypatch):
    monkeypatch.setattr(index, "BATCH", 2)
    monkeypatch.setattr(index, "SAVE_EVERY", 4)

    def interrupt(task, done, total):
        if done == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scan(root, progress=interrupt)
    reads.clear()
    assert len(scan(root).photos) == 12
    assert len(reads) == 4


def test_a_disk_error_is_reported_and_not_remembered(root, reads, monkeypatch):
    class Failing(io.BytesIO):
        def read(self, size):
            raise OSError(errno.EIO, "Input/output error")

    real = index.open_file
    monkeypatch.setattr(index, "open_file", lambda p: Failing() if p.stem == "3" else real(p))
    assert [file.reason for file in scan(root).skipped] == ["it can't be read (Input/output error)"]
    monkeypatch.setattr(index, "open_file", real)
    assert len(scan(root).photos) == 12


def test_scans_at_once_agree_and_leave_a_whole_index(root, reads):
    with ThreadPoolExecutor(4) as pool:
        scans = list(pool.map(scan, [root] * 4))
    reads.clear()
    assert scans == [scan(root)] * 4
    assert reads == []
