import tracemalloc

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl import record
from secure_fl.errors import FormatError
from secure_fl.federation.charter import Charter
from secure_fl.record import Many, Record
from secure_fl.storage import FolderStore


class Rows(Record):
    rows: Many[Many[int]]


@given(st.lists(st.lists(st.integers(-(2**63), 2**63), max_size=20), max_size=20))
def test_a_record_reads_back(rows):
    assert Rows.from_bytes(Rows(rows=rows).to_bytes()) == Rows(rows=rows)


@given(st.binary(max_size=40))
def test_other_bytes_get_one_line(data):
    for whole in (data, b"\x92\x01" + data):
        with pytest.raises(FormatError, match=r"^The rows .*\.$"):
            Rows.from_bytes(whole)


def test_a_fields_name_cannot_break_the_line():
    with pytest.raises(FormatError) as refusal:
        Rows.from_bytes(msgpack.packb((1, {"rows": [], "a\n\x1b[2J": 0})))
    assert str(refusal.value).isprintable()


def test_another_format_is_named():
    with pytest.raises(FormatError, match="upgrade"):
        Rows.from_bytes(msgpack.packb((2, {"rows": []})))


def test_a_long_list_of_bad_items_is_refused_at_the_first():
    with pytest.raises(FormatError) as refusal:
        Rows.from_bytes(msgpack.packb((1, {"rows": [0] * 100_000})))
    assert refusal.value.__cause__.error_count() == 1


@pytest.mark.parametrize(
    "data",
    [msgpack.packb((1, {"rows": [[[]] * 1000] * 1000})), b"\xdc\x03\xe8" * 1000],
    ids=["many short lists", "lists that never come"],
)
def test_too_many_items_are_refused_before_they_are_built(data, monkeypatch):
    monkeypatch.setattr(record, "MAX_ITEMS", 10_000)
    tracemalloc.start()
    with pytest.raises(FormatError, match="over 10,000 items"):
        Rows.from_bytes(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(data) + 200_000


def test_ones_own_records_have_no_limit(monkeypatch):
    monkeypatch.setattr(record, "MAX_ITEMS", 10)
    rows = Rows(rows=[range(100)])
    assert Rows.from_store({"rows": rows.to_bytes()}, "rows") == rows


def test_a_file_that_cannot_be_read_does_not_pass_for_a_missing_one(tmp_path):
    assert Rows.from_store(FolderStore(tmp_path / "new"), "rows") is None
    (tmp_path / "rows").symlink_to("rows")
    with pytest.raises(OSError, match="symbolic links"):
        Rows.from_store(FolderStore(tmp_path), "rows")


@pytest.mark.parametrize("field", ["edition", "colluders"])
def test_a_charter_holds_no_number_that_could_not_be_written_again(field):
    fields = {
        "name": "a",
        "coordinator_key": bytes(32),
        "members": [],
        "crops": [],
        "backbones": [],
    }
    assert Charter.from_bytes(msgpack.packb((1, fields))).fingerprint
    with pytest.raises(FormatError, match=field):
        Charter.from_bytes(msgpack.packb((1, fields | {field: "9" * 30})))
