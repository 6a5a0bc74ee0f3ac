import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from secure_fl.errors import SecureFLError
from secure_fl.models import features as module
from secure_fl.models.backbones import CLIP, pin
from secure_fl.models.features import Features
from secure_fl.models.network import DEVICE, load_network, shared_network
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos import frames
from secure_fl.photos.frames import prepare
from secure_fl.photos.scan import scan

VIEWS = ("clean", "degraded")


@pytest.fixture(scope="module")
def network():
    return shared_network(pin(DEFAULT_BACKBONE))


@pytest.fixture(scope="module")
def photos(drawn):
    return scan(drawn / "test").photos[:6]


@pytest.fixture
def folder(network, tmp_path, monkeypatch):
    monkeypatch.setenv("SECURE_FL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def reads(monkeypatch):
    seen, read = [], frames._read
    monkeypatch.setattr(frames, "_read", lambda photo: seen.append(photo) or read(photo))
    return seen


def test_features_are_bounded_and_the_fast_path_agrees_with_the_plain(network, photos):
    fast = Features(network).of(photos, VIEWS)
    assert abs(fast).max() <= CLIP * 1.001
    assert np.linalg.norm(fast, axis=2) == pytest.approx(0.99, abs=0.0101)
    images = torch.from_numpy(np.stack([prepare(photo, 224) for photo in photos]))
    with torch.no_grad():
        plain = network(images.permute(0, 3, 1, 2).to(DEVICE)).cpu().numpy()
    assert np.linalg.norm(fast[:, 0] - plain, axis=1).max() < 0.1
    assert np.linalg.norm(fast[:, 0] - fast[:, 1], axis=1).min() > 0.1


def test_a_photo_has_the_same_features_in_any_company(network, photos):
    features = Features(network, cache=False)
    together = features.of(photos, VIEWS)
    assert (features.of(photos[4:5], VIEWS) == together[4]).all()
    assert (features.of(photos[::-1], VIEWS) == together[::-1]).all()


def test_splitting_the_network_changes_nothing(network):
    images = torch.randint(256, (1, 3, 224, 224), device=DEVICE)
    with torch.no_grad():
        whole = network(images)
        for depth in range(len(network.blocks) + 1):
            assert torch.equal(network.upper(*network.lower(images, depth), depth), whole)


def test_only_new_photos_are_read(network, photos, folder, reads):
    first = Features(network).of(photos[:4], VIEWS)
    assert (Features(network).of(photos, VIEWS)[:4] == first).all()
    assert sorted(photo.digest for photo in reads) == sorted(photo.digest for photo in photos)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_large_photo_is_decoded_once_and_gives_the_same_features(
    network, folder, reads, tmp_path, monkeypatch, suffix
):
    monkeypatch.setattr(frames, "_kept", {})
    monkeypatch.setattr(frames, "MOST_KEPT", 1)
    monkeypatch.setattr("secure_fl.photos.index.THREADS", 1)
    (rust := tmp_path / "photos/rust").mkdir(parents=True)
    for name in "ab":
        Image.effect_noise((1203, 905), 60).save(rust / (name + suffix))
    large, features = scan(rust.parent).photos, Features(network, cache=False)
    first = features.of(large, VIEWS)
    assert reads == large[1:]
    assert (features.of(large, VIEWS) == first).all()
    assert len(reads) == 3


def test_an_interrupted_pass_resumes(network, photos, folder, reads):
    def stop(task, done, total):
        if done >= 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Features(network, stop).of(photos, VIEWS)
    reads.clear()
    Features(network).of(photos, VIEWS)
    assert 0 < len(reads) <= 3


def test_damaged_entries_are_rebuilt(network, photos, folder, reads):
    expected = Features(network).of(photos)
    empty, short, flipped, swapped, intact, _ = sorted(folder.rglob("*.clean"))
    empty.write_bytes(b"")
    short.write_bytes(short.read_bytes()[:-4])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"\x7f")
    shutil.copy(intact, swapped)
    reads.clear()
    assert (Features(network).of(photos) == expected).all()
    assert len(reads) == 4


def test_other_tensors_never_get_cached_features(network, photos):
    changed = load_network(pin(DEFAULT_BACKBONE))
    name = "blocks.0.layers.0.weight"
    changed.assign({name: -changed.tensors()[name]})
    assert abs(Features(changed).of(photos[:1]) - Features(network).of(photos[:1])).max() > 0.01


def test_a_file_that_changed_since_the_scan_is_refused(network, photos, folder):
    with pytest.raises(SecureFLError, match="changed during the run"):
        Features(network).of([replace(photos[0], path=photos[1].path)])
    assert not list(folder.rglob("*.clean"))


def test_a_cache_that_cannot_be_written_says_what_to_do(network, photos, folder):
    folder.write_text("a file")
    with pytest.raises(SecureFLError, match="SECURE_FL_CACHE"):
        Features(network).of(photos[:1])


def test_chunks_keep_the_order(network, photos, monkeypatch):
    expected = Features(network).of(photos, VIEWS)
    monkeypatch.setattr(module, "CHUNK", 4)
    chunks, arrays = zip(*Features(network).chunks(photos, VIEWS), strict=True)
    assert chunks == (photos[:4], photos[4:])
    assert (np.concatenate(arrays) == expected).all()
