import numpy as np
import pytest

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
