from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.aggregation import bfv
from secure_fl.aggregation.totals import MaskedTotal, pack
from secure_fl.errors import FormatError


@pytest.fixture(scope="module")
def key():
    return bfv.Key(bfv.new_key())


@pytest.mark.parametrize(
    ("members", "length"),
    [(3, 4), (3, 4095), (3, 4096), (3, 4097), (3, 8193), (100, 4097), (bfv.MAX_MEMBERS, 4096)],
)
def test_encrypted_masked_and_plain_sums_are_identical(key, members, length, capfd):
    rows = np.random.default_rng(0).integers(0, 2**32, (members + 1, length), dtype=np.uint32)
    rows[:, :4] = 2**31 - 1, 2**31, 2**32 - 1, 0
    encrypted, masked = bfv.EncryptedTotal(length), MaskedTotal(length)
    for row in rows[1:]:
        encrypted.add(key.encrypt(row))
        masked.add(pack(row))
    encrypted.correct(rows[0])
    masked.correct(rows[0])
    plain = (rows.astype(np.uint64).sum(axis=0) % 2**32).tolist()
    assert key.decrypt(encrypted.pack(), length).tolist() == masked.lanes.tolist() == plain
    assert capfd.readouterr() == ("", "")


def test_a_value_takes_at_most_seventeen_bytes(key):
    lanes = np.random.default_rng(0).integers(0, 2**32, 10 * bfv.SLOTS, dtype=np.uint32)
    assert sum(map(len, key.encrypt(lanes))) <= 17 * len(lanes)


def test_a_malformed_upload_adds_nothing(key):
    lanes = np.arange(5000, dtype=np.uint32)
    total, (first, second) = bfv.EncryptedTotal(5000), key.encrypt(lanes)
    total.add((first, second))
    for vector in [(first,), (first, first), (first, b""), (first, b"junk"), (first, second[:-9])]:
        with pytest.raises(FormatError):
            total.add(vector)
    assert key.decrypt(total.pack(), 5000).tolist() == lanes.tolist()


@pytest.mark.parametrize("size", [1, 127, 128, bfv.SLOTS])
def test_sizes_that_add_up_only_by_wrapping_never_reach_tenseal(key, size):
    """It would report the right size, and then copy 2³² values out of 4,096."""
    (part,) = key.encrypt(np.ones(size, np.uint32))
    assert key.decrypt([part], size).tolist() == [1] * size
    more = b"\x0a\x06\xff\xff\xff\xff\x0f\x01"  # protobuf: further sizes of 2³² − 1 and 1
    for crafted in (more + part, part + more):
        with pytest.raises(FormatError):
            key.decrypt([crafted], size)


def test_a_ciphertext_that_would_spoil_the_others_is_refused(key, tmp_path):
    """Were it taken first, each honest upload would be refused in its place."""
    from tenseal import sealapi

    lanes = np.ones(bfv.SLOTS, np.uint32)
    (part,) = key.encrypt(lanes)
    (ciphertext,) = bfv._load_row(key._context, part, bfv.SLOTS).ciphertext()
    sealapi.Evaluator(key._context.seal_context().data).transform_to_ntt_inplace(ciphertext)
    ciphertext.save(str(tmp_path / "ntt"))
    crafted = (tmp_path / "ntt").read_bytes()
    with pytest.raises(FormatError, match="kind"):
        bfv.EncryptedTotal(bfv.SLOTS).add([part[:5] + bfv._varint(len(crafted)) + crafted])


@given(st.integers(0, 200), st.integers(1, 255))
def test_a_changed_byte_gives_a_value_or_a_clean_error(key, place, change):
    part = bytearray(key.encrypt(np.ones(10, np.uint32))[0])
    part[place] ^= change
    with suppress(FormatError):
        assert len(key.decrypt([bytes(part)], 10)) == 10
