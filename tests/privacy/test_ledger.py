import errno
import hashlib
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opacus.accountants import PRVAccountant

from secure_fl.photos.photo import Photo
from secure_fl.photos.scan import scan
from secure_fl.privacy.accounting import cost_of
from secure_fl.privacy.ledger import NAME, Ledger, LedgerError
from secure_fl.record import digest
from secure_fl.storage import FolderStore, StorageError


def photos_of(count):
    return [Photo(Path(), digest(n), digest("sketch", n), "", "") for n in range(count)]


A, B, C, *_ = SIX = photos_of(6)


def test_spent_photos_sit_out_and_new_ones_start_unspent():
    ledger = Ledger({})
    assert ledger.debit(b"1", [A], 0.75, 1) == [A]
    assert ledger.affordable([A, B], 0.5, 1) == [B]
    assert ledger.debit(b"2", [A, B], 0.5, 1) == [B]
    assert list(ledger.spent([C, B, A])) == [0, 0.5, 0.75]


def test_a_step_is_paid_once_even_if_it_took_the_last_of_the_budget():
    store = {}
    assert Ledger(store).debit(b"1", [A, A], 1, 1) == [A, A]
    assert Ledger(store).debit(b"1", [A, B], 1, 1) == [A, B]
    assert list(Ledger(store).spent([A, B])) == [1, 1]


def test_a_retagged_file_shares_the_budget_of_its_original(drawn, tmp_path):
    data = scan(drawn / "test").photos[0].path.read_bytes()
    (tmp_path / "rust").mkdir()
    (tmp_path / "rust/a.jpg").write_bytes(data)
    (tmp_path / "rust/b.jpg").write_bytes(data[:2] + b"\xff\xfe\x00\x09starred" + data[2:])
    ledger, (original, copy) = Ledger({}), scan(tmp_path).photos
    assert ledger.debit(b"1", [original], 0.25, 1) == [original]
    assert ledger.debit(b"2", [original, copy], 0.25, 1) == [original, copy]
    assert ledger.debit(b"3", [copy], 0.5, 1) == [copy]
    assert ledger.affordable([original, copy, A], 0.01, 1) == [A]
    assert ledger.summary(epsilon=8, delta=1e-5).photos == 1


def test_a_file_whose_sketch_shifts_keeps_its_spending_and_hands_it_on():
    ledger, shifted = Ledger({}), replace(A, sketch=b"after an upgrade")
    ledger.debit(b"1", [A], 0.5, 1)
    ledger.debit(b"2", [shifted], 0.25, 1)
    assert list(ledger.spent([replace(shifted, digest=C.digest), B])) == [0.75, 0]


def test_photos_that_only_look_alike_have_their_own_budgets():
    ledger, alike = Ledger({}), replace(B, sketch=A.sketch[:-1] + bytes([A.sketch[-1] ^ 1]))
    ledger.debit(b"1", [A], 1, 1)
    assert ledger.affordable([A, alike], 1, 1) == [alike]


def test_a_run_can_spend_exactly_the_budget():
    ledger, budget = Ledger({}), cost_of(8, 1e-5)
    assert all(ledger.debit(bytes([step]), [A], budget / 70, budget) for step in range(70))
    assert not ledger.debit(b"more", [A], budget / 1e6, budget)
    summary = ledger.summary(epsilon=8, delta=1e-5)
    assert (summary.exhausted, summary.affordable) == (1, 0)


@given(st.lists(st.tuples(st.sets(st.sampled_from(SIX)), st.floats(0.01, 0.6)), max_size=12))
def test_matches_plain_bookkeeping(steps):
    ledger, spent = Ledger({}), dict.fromkeys(SIX, 0.0)
    for number, (photos, cost) in enumerate(steps):
        able = {photo for photo in photos if spent[photo] + cost <= 1 + 1e-9}
        spent |= {photo: spent[photo] + cost for photo in able}
        assert set(ledger.debit(bytes([number]), list(photos), cost, 1)) == able
    assert list(ledger.spent(list(spent))) == list(spent.values())


@pytest.mark.filterwarnings("ignore")  # Opacus takes the logarithm of 1 − sample_rate
@pytest.mark.parametrize("history", [[(16.684, 20)], [(9.0, 1), (5.0, 12), (30.0, 40)]])
def test_agrees_with_the_prv_accountant(history):
    ledger, accountant = Ledger({}), PRVAccountant()
    for number, z in enumerate(z for z, steps in history for _ in range(steps)):
        ledger.debit(bytes([number]), [A], 1 / z**2, 100)
        accountant.step(noise_multiplier=z, sample_rate=1)
    upper = accountant.get_epsilon(1e-5, eps_error=0.01)
    assert upper - 0.021 < ledger.summary(epsilon=8, delta=1e-5).most <= upper


def test_summary():
    ledger = Ledger({})
    assert ledger.summary(epsilon=8, delta=1e-5).affordable == pytest.approx(8)
    ledger.debit(b"1", [A, B], cost_of(1, 1e-5), 9)
    ledger.debit(b"2", [C], cost_of(4, 1e-5), 9)
    summary = ledger.summary(epsilon=8, delta=1e-5)
    assert (summary.photos, summary.exhausted) == (3, 0)
    assert (summary.median, summary.most) == pytest.approx((1, 4))
    budget = cost_of(8, 1e-5)
    assert ledger.affordable([C], cost_of(summary.affordable, 1e-5), budget)
    assert not ledger.affordable([C], cost_of(summary.affordable + 0.01, 1e-5), budget)


def test_any_damage_is_an_error_and_never_a_refund():
    store = {}
    Ledger(store).debit(b"1", [A, B], 0.5, 1)
    good = store[NAME]
    for place in range(len(good)):
        flipped = good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]
        for bad in (flipped, good[:place]):
            with pytest.raises(LedgerError, match="damaged"):
                Ledger({NAME: bad}).debit(b"2", [A], 0.1, 1)


def test_another_format_is_refused():
    book = msgpack.packb((2, {}))
    with pytest.raises(LedgerError, match="upgrade"):
        Ledger({NAME: hashlib.sha256(book).digest() + book}).spent([A])


@pytest.mark.parametrize("cost", [-1, float("nan"), float("inf")])
def test_a_cost_cannot_refund(cost):
    with pytest.raises(ValueError, match="cost"):
        Ledger({}).debit(b"1", [A], cost, 1)


def test_no_photo_is_cleared_for_use_unless_the_debit_was_written(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(StorageError):
        Ledger(FolderStore(tmp_path)).debit(b"1", [A], 0.5, 1)


def test_fifty_thousand_photos_take_26_bytes_each_at_most():
    store, photos = {}, photos_of(50_000)
    assert len(Ledger(store).debit(b"1", photos, 0.5, 1)) == 50_000
    assert len(store[NAME]) < 26 * 50_000


SPENDER = """
import itertools, pathlib, sys
from secure_fl.photos.photo import Photo
from secure_fl.record import digest
from secure_fl.privacy.ledger import Ledger
from secure_fl.storage import FolderStore
ledger = Ledger(FolderStore(pathlib.Path(sys.argv[1])))
photos = [Photo(None, digest(n), digest("sketch", n), "", "") for n in range(2000)]
for step in itertools.count(1):
    ledger.debit(b"%d" % step, photos, 1, 1e9)
    print(step, flush=True)
"""


def test_a_killed_process_gets_no_refund(tmp_path):
    with subprocess.Popen([sys.executable, "-c", SPENDER, tmp_path], stdout=subprocess.PIPE) as job:
        confirmed = [job.stdout.readline() for _ in range(20)]
        job.kill()
        confirmed += job.stdout.readlines()
    spent = set(Ledger(FolderStore(tmp_path)).spent(photos_of(2000)))
    assert spent in ({int(confirmed[-1])}, {int(confirmed[-1]) + 1})
