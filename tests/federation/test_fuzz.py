"""Every message of a real run, damaged: it gets an answer or a code, and never an exception."""

import json
from copy import deepcopy
from functools import cache

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.federation.outcome import read_tensors
from tests.federation.toy import Federation

STAGES = [
    *(("masked", stage) for stage in ("hello", "upload", "open")),
    *(("encrypted", stage) for stage in ("key", "upload", "finish")),
]
VALUES = st.recursive(
    st.sampled_from(
        [None, True, -1, 0, 1, 2**31, 2**64 - 1, "m002", "9" * 30, bytes(32), bytes(33)]
    )
    | st.floats()
    | st.text(max_size=4)
    | st.binary(max_size=4)
    | st.just(msgpack.ExtType(1, b"")),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def places(node):
    if isinstance(node, list | dict):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def damage(message, how, place, value):
    if how in ("cut", "byte"):
        place %= len(message)
        return message[:place] + (msgpack.packb(value) + message[place + 1 :]) * (how == "byte")
    tree = msgpack.unpackb(message)
    every = list(places(tree))
    node, key = every[place % len(every)]
    if how == "drop":
        del node[key]
    else:
        node[key] = value
    return msgpack.packb(tree)


HARMS = st.tuples(st.sampled_from(["value", "drop", "byte", "cut"]), st.integers(0, 9999), VALUES)


@cache
def _paused(aggregation, stage):
    federation = Federation(3, count=5)
    federation.begin(aggregation=aggregation)
    federation.reach(stage)
    return federation, deepcopy((federation.store, federation.stores))


def rewound(aggregation, stage):
    federation, stores = _paused(aggregation, stage)
    federation.store, federation.stores = deepcopy(stores)
    for name in federation.names:
        federation.restart(name)
    return federation, federation.resume().requests()["m001"]


@pytest.mark.parametrize(("aggregation", "stage"), STAGES)
@given(harm=HARMS)
def test_a_member_knows_what_is_wrong_with_a_request(aggregation, stage, harm):
    federation, request = rewound(aggregation, stage)
    member = federation.members["m001"]
    member.handle(damage(request, *harm))
    assert isinstance(member.latest.problem, SecureFLError | None)


@pytest.mark.parametrize(("aggregation", "stage"), STAGES)
@settings(max_examples=20)
@given(harm=HARMS)
def test_the_coordinator_outlives_any_reply(aggregation, stage, harm):
    federation, request = rewound(aggregation, stage)
    reply = federation.members["m001"].handle(request)
    federation.coordinator.receive("m001", damage(reply, *harm))
    federation.exchange()
    federation.coordinator.deadline()
    assert federation.resume().status.stage != stage  # and what it stored can be read again


@pytest.mark.parametrize(
    ("dtype", "shape"), [("BF16", [0]), ("F32", [0, 2**63]), ("F32", [0] * 99)]
)
def test_a_state_that_numpy_cannot_hold_is_damaged(dtype, shape):
    header = json.dumps({"x": {"dtype": dtype, "shape": shape, "data_offsets": [0, 0]}}).encode()
    with pytest.raises(FormatError):
        read_tensors(len(header).to_bytes(8, "little") + header)
