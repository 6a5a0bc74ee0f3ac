import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from secure_fl.aggregation.masks import apply_masks, derive
from secure_fl.record import digest


def stream(seed, length):
    lanes = np.zeros(length, np.uint32)
    apply_masks(lanes, add=[seed])
    return lanes


def test_the_stream_is_aes_256_ctr():
    """Test case 14 of the GCM specification: the zero key's block at counter 2."""
    assert stream(bytes(32), 4).astype("<u4").tobytes().hex() == "cea7403d4d606b6e074ec5d3baf39d18"


def test_the_stream_runs_on_across_chunks():
    seed, length = bytes(range(32)), 100_003
    counter = Cipher(algorithms.AES(seed), modes.CTR((2).to_bytes(16))).encryptor()
    assert stream(seed, length).astype("<u4").tobytes() == counter.update(bytes(4 * length))


def test_derivation_is_hkdf_sha_256():
    """RFC 5869, test case 3."""
    expected = "8da4e775a563c18f715f802a063c5a31b8a11f5c5ee1879ec3454e5f3c738d2d"
    assert derive(b"\x0b" * 22, b"").hex() == expected


def test_contexts_are_encoded_without_ambiguity():
    parts = [("ab", "c"), ("a", "bc"), (b"ab", "c"), (("ab", "c"),), ("abc",), (1, 2), (12,)]
    assert len({digest(*each) for each in parts}) == len(parts)


def test_opposite_masks_cancel():
    lanes = np.arange(70_000, dtype=np.uint32)
    apply_masks(lanes, add=[b"a" * 32], subtract=[b"b" * 32])
    assert (lanes != np.arange(70_000)).all()
    apply_masks(lanes, add=[b"b" * 32], subtract=[b"a" * 32])
    assert (lanes == np.arange(70_000)).all()
