from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from secure_fl.federation.lots import current_lots, waiting
from tests.federation.toy import Federation, photos


def test_a_class_waits_until_it_has_five_photos():
    assert len(waiting(photos("a", 4) + photos("a", 14, label="healthy"))) == 4


def test_deleting_a_photo_retires_its_lot_until_new_photos_join_the_rest():
    held = photos("a", 10)
    lots = current_lots(held)
    assert len(waiting(held[1:], lots)) == 4
    assert waiting(held[1:] + photos("a", 5, start=10), lots) == []
    assert waiting(held, lots) == []


def test_a_renamed_class_keeps_its_lots():
    held = photos("a", 12)
    assert waiting([replace(photo, label="new") for photo in held], current_lots(held)) == []


def test_a_member_shows_what_waits():
    federation = Federation(3)
    federation.train()
    federation.photos["m001"] += (new := photos("m001", 3, start=100))
    federation.train()
    assert set(federation.members["m001"].selector.waiting_for_a_lot()) == set(new)


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 99), st.booleans()), max_size=8))
def test_two_runs_are_the_same_or_differ_by_five_photos(seasons):
    held, earlier, runs = [], [], []
    for season, (added, victim, relabel) in enumerate(seasons):
        if held:
            photo = held.pop(victim % len(held))
            held += [replace(photo, label="healthy")] * relabel
        held += photos(season, added)
        lots = current_lots(held, earlier)
        earlier += [lot for lot in lots if lot not in earlier]
        assert all(5 <= len(lot) <= 9 for lot in lots)
        placed = [digest for lot in lots for digest in lot]
        assert len(placed) == len(set(placed))
        runs.append({(photo.digest, photo.label) for photo in held if photo.digest in placed})
    assert all(a == b or len(a ^ b) >= 5 for a in runs for b in runs)
