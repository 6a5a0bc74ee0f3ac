"""The contract between our two adapters and Flower's SuperLink."""

import hashlib
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from flwr.proto.fleet_pb2 import PushMessagesRequest
from flwr.proto.message_pb2 import Metadata, PullObjectRequest, PushObjectRequest
from hypothesis import given
from hypothesis import strategies as st

from secure_fl.errors import FormatError, SecureFLError
from services.calls import Refused, Unreachable, call
from services.connection import CHUNK, MAX_MESSAGE
from services.coordinator import link as coordinator_link
from services.member.link import Link, Request
from services.parcel import INLINE, Parcel
from tests.services.stack import until


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


class Line:
    """A member's link that notes each call, and can be cut."""

    def __init__(self, stack, name):
        self.http, self.calls, self.cut_at = stack.member(name), [], None
        self.http.event_hooks["request"] = [self._note]
        self.link = Link(self.http)
        self.link.heartbeat()
        self.calls.clear()

    def _note(self, request):
        if len(self.calls) == self.cut_at:
            self.cut_at = None
            raise httpx.ReadError("cut", request=request)
        self.calls.append(request.url.path.removeprefix("/v1/fleet/"))

    def post(self, route, message):
        return call(self.http, "POST", f"/v1/fleet/{route}", content=message.SerializeToString())


def post(stack, **requests):
    stack.on_loop(stack.service.link.post, requests)


def take(stack):
    return stack.on_loop(stack.service.link.take)


def held(stack):
    """Everything that the SuperLink keeps for messages."""
    link = stack.service.link
    state = link.state
    return sum(
        map(
            len,
            (
                link.objects,
                state.message_ins_store,
                state.message_res_store,
                state.message_ins_id_to_message_res_id,
                state._object_push_sessions,
                state._object_push_session_by_root,
            ),
        )
    )


def test_bytes_of_any_size_go_both_ways_and_leave_nothing_behind(stack):
    line = Line(stack, "a")
    sizes = (1, INLINE, INLINE + 1, CHUNK, 2 * CHUNK + 1)
    for data in (*map(noise, sizes), bytes(3 * CHUNK)):  # the last repeats a chunk
        post(stack, a=data)
        request = line.link.receive()
        assert request.data == data
        assert take(stack) is None
        line.link.reply(request, data[::-1])
        assert take(stack) == ("a", data, data[::-1])
        assert held(stack) == 0


def test_a_small_exchange_is_two_calls_and_a_pull_waits_for_its_request(stack):
    line = Line(stack, "a")
    assert line.link.receive() is None  # at once, with the first news
    line.calls.clear()
    first = stack.service.link._polls["a"]
    with ThreadPoolExecutor() as pool:
        pulling = pool.submit(line.link.receive)
        until(lambda: stack.service.link._polls["a"] is not first)
        post(stack, a=b"question")
        line.link.reply(pulling.result(), b"answer")
    assert line.calls == ["pull-messages", "push-messages"]


def test_a_cut_loses_one_chunk_at_most_in_either_direction(stack):
    line, data = Line(stack, "a"), noise(5 * CHUNK)
    post(stack, a=data)
    line.cut_at = 4
    with pytest.raises(Unreachable):
        line.link.receive()
    request = line.link.receive()
    line.cut_at = len(line.calls) + 4
    with pytest.raises(Unreachable):
        line.link.reply(request, data[::-1])
    Link(line.http).reply(request, data[::-1])  # as after a restart
    assert take(stack) == ("a", data, data[::-1])
    assert line.calls.count("pull-object") == line.calls.count("push-object") == 5


def test_a_request_and_half_an_upload_outlast_a_day_of_silence(stack, monkeypatch):
    line, data = Line(stack, "a"), noise(4 * CHUNK)
    post(stack, a=b"question")
    request = line.link.receive()
    line.cut_at = 4
    with pytest.raises(Unreachable):
        line.link.reply(request, data)
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    for module in (
        "flwr.server.superlink.linkstate.in_memory_linkstate",
        "flwr.supercore.corestate.in_memory_corestate",
    ):
        monkeypatch.setattr(f"{module}.now", lambda: tomorrow)
    assert line.link.receive() == request
    line.link.reply(request, data)
    assert take(stack) == ("a", b"question", data)
    assert line.calls.count("push-object") == 4


@pytest.mark.parametrize("minutes", [-90, 7])
def test_the_members_clock_does_not_matter(stack, minutes):
    line = Line(stack, "a")
    post(stack, a=b"question")
    stamp = Metadata(
        reply_to_message_id=line.link.receive().id, created_at=time.time() + 60 * minutes, ttl=60
    )
    message, tree = Parcel(b"answer", ()).to_flower(stamp)
    line.post(
        "push-messages", PushMessagesRequest(messages_list=[message], message_object_trees=[tree])
    )
    assert take(stack) == ("a", b"question", b"answer")


def test_a_withdrawn_request_takes_no_reply_and_a_refused_one_is_not_fetched_twice(stack):
    line, data = Line(stack, "a"), noise(2 * CHUNK)
    post(stack, a=data)
    request = line.link.receive()
    line.link.expect_again(request)
    post(stack)
    assert held(stack) == 0
    with pytest.raises(Refused, match="no longer open"):
        line.link.reply(request, b"late")
    post(stack, a=data)
    assert line.link.receive().data == data
    assert line.calls.count("pull-object") == 2


def test_a_member_reaches_nothing_of_another(stack):
    a, b, data = Line(stack, "a"), Line(stack, "b"), noise(2 * CHUNK)
    post(stack, a=data, b=b"other")
    request = a.link.receive()
    with pytest.raises(Refused, match="no longer open"):
        b.link.reply(request, b"in a's name")
    with pytest.raises(Refused, match="no longer open"):
        b.post("pull-object", PullObjectRequest(object_id=Parcel.cut(data)[0].chunks[0]))
    assert take(stack) is None


def test_one_broadcast_is_held_once_and_uploads_wait_for_room(stack, monkeypatch):
    monkeypatch.setattr(coordinator_link, "ROOM", 5 * CHUNK)
    a, b, data = Line(stack, "a"), Line(stack, "b"), noise(4 * CHUNK)
    post(stack, a=data, b=data)
    assert len(stack.service.link.objects) == 4 + 2
    first, second = a.link.receive(), b.link.receive()
    a.link.reply(first, noise(3 * CHUNK, 1))
    with pytest.raises(Refused) as refusal:
        b.link.reply(second, noise(3 * CHUNK, 2))
    assert refusal.value.status == 503
    assert take(stack)[0] == "a"
    b.link.reply(second, noise(3 * CHUNK, 2))
    assert take(stack) == ("b", data, noise(3 * CHUNK, 2))


def test_a_stalled_upload_gives_up_its_room(stack, monkeypatch):
    monkeypatch.setattr(coordinator_link, "ROOM", 5 * CHUNK)
    a, b = Line(stack, "a"), Line(stack, "b")
    post(stack, a=b"question", b=b"question")
    first = a.link.receive()
    a.cut_at = 3
    with pytest.raises(Unreachable):
        a.link.reply(first, noise(4 * CHUNK))
    stack.service.link._exchanges["a"].upload.moved -= 3600
    b.link.reply(b.link.receive(), noise(4 * CHUNK, 1))
    assert take(stack)[0] == "b"
    a.link.reply(first, noise(4 * CHUNK))
    assert take(stack) == ("a", b"question", noise(4 * CHUNK))


def test_oversized_and_false_parts_are_refused(stack):
    line = Line(stack, "a")
    post(stack, a=b"question")
    request = line.link.receive()

    def announce(parcel):
        message, tree = parcel.to_flower(Metadata(reply_to_message_id=request.id))
        push = PushMessagesRequest(messages_list=[message], message_object_trees=[tree])
        line.post("push-messages", push)

    for parcel, complaint in (
        (Parcel(b"", ("0" * 64,) * (MAX_MESSAGE // CHUNK + 1)), "over the limit"),
        (Parcel(bytes(INLINE + 1), ()), "over the limit"),
        (Parcel(b"", ("no hash",)), "names its parts wrongly"),
    ):
        with pytest.raises(Refused, match=complaint):
            announce(parcel)
    announce(Parcel(b"", ("0" * 64,)))
    for content, complaint in ((bytes(2 * CHUNK), "over the limit"), (b"x", "match its hash")):
        with pytest.raises(Refused, match=complaint):
            line.post("push-object", PushObjectRequest(object_id="0" * 64, object_content=content))
    with pytest.raises(Refused, match="exactly one"):
        line.post("push-messages", PushMessagesRequest())
    with pytest.raises(Refused, match="not a Flower Fleet message"):
        call(line.http, "POST", "/v1/fleet/push-object", content=b"\xff\xff")
    line.link.reply(Request(request.id, b""), b"a good one")
    assert take(stack)[2] == b"a good one"
    assert held(stack) == 0


def test_a_member_takes_no_oversized_part_either(stack, monkeypatch):
    line = Line(stack, "a")
    with monkeypatch.context() as patch:
        patch.setattr("services.parcel.CHUNK", 2 * CHUNK)
        post(stack, a=noise(2 * CHUNK))
    with pytest.raises(FormatError, match="over the limit"):
        line.link.receive()


PARTS = st.binary(max_size=30) | st.builds(
    "{} {} {}\0abc".format,
    st.sampled_from(["ArrayChunk", "Array"]),
    st.sampled_from(["", "0" * 64]),
    st.integers(-1, 4),
).map(str.encode)


@given(st.lists(PARTS, max_size=3), st.binary())
def test_any_parts_and_bytes_give_a_reply_or_a_clean_error(parts, junk):
    link = coordinator_link.Link()
    link.post({"a": b"question"})
    ids = tuple(hashlib.sha256(part).hexdigest() for part in parts)
    stamp = Metadata(reply_to_message_id=link._exchanges["a"].id)
    message, tree = Parcel(b"", ids).to_flower(stamp)
    push = PushMessagesRequest(messages_list=[message], message_object_trees=[tree])
    calls = [
        ("push-messages", push.SerializeToString()),
        *((route, junk) for route in link._routes),
    ]
    for chunk, part in zip(ids, parts, strict=True):
        push = PushObjectRequest(object_id=chunk, object_content=part)
        calls.append(("push-object", push.SerializeToString()))
    for route, body in calls:
        with suppress(SecureFLError):
            link.serve("a", route, body)
    taken = link.take()
    assert taken is None or taken[2] in (b"", b"abc" * len(parts))
    link.post({})
    assert len(link.objects) == 0
