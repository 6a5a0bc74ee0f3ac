"""The coordinator's adapter to Flower: bytes to and from members, through a SuperLink.

The SuperLink's state, object store and Fleet handlers run in this process, on the event loop.
Its Control and Runtime APIs are never started, and nothing in it outlives the coordinator.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID, SUPERLINK_NODE_ID
from flwr.common.serde import message_from_proto
from flwr.proto.fleet_pb2 import PullMessagesRequest, PushMessagesRequest
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import Metadata, PullObjectRequest, PushObjectRequest
from flwr.server.superlink.linkstate import InMemoryLinkState
from flwr.supercore.constant import NOOP_FEDERATION_ID, OBJECT_PUSH_SESSION_TTL_SECONDS, TaskType
from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore
from flwr.superlink.federation import NoOpFederationManager
from flwr.superlink.servicer.fleet import fleet_handlers
from google.protobuf.message import DecodeError
from google.protobuf.message import Message as Proto

from secure_fl.errors import FormatError
from secure_fl.record import digest
from services.calls import Refused
from services.connection import CHUNK
from services.parcel import POLL_SECONDS, Parcel, check_chunk

ROOM = 512 * 1024**2  # for uploads under way; further members wait their turn
_TTL = 10 * 365 * 86_400.0  # requests are withdrawn, never left to expire

logging.getLogger("flwr").setLevel(logging.CRITICAL)  # it would log every call, with its content


@dataclass
class _Upload:
    id: str
    parcel: Parcel
    missing: set[str]
    session: str
    moved: float = field(default_factory=time.monotonic)


@dataclass
class _Exchange:
    request: bytes
    id: str
    chunks: frozenset[str]
    upload: _Upload | None = None


class Link:
    """Each member has at most one request, and reaches nothing but that and its own reply."""

    def __init__(self) -> None:
        self.objects = InMemoryObjectStore()
        self.state = state = InMemoryLinkState(NoOpFederationManager(), self.objects)
        # Messages need a Flower run. This one has no app bundle, and lasts as long as we do.
        self._run = state.create_run(
            None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        [task] = state.task_store
        state.claim_task(task)
        state.activate_task(task)
        del state.task_token_store[task]

        self.heard: dict[str, float] = {}  # when each member last called, on the monotonic clock
        self.answered = asyncio.Event()  # set when `take` has something to give
        self._nodes: dict[str, int] = {}
        self._exchanges: dict[str, _Exchange] = {}
        self._polls: dict[str, asyncio.Event] = {}
        self._routes: dict[str, tuple[type[Proto], Callable[[str, Any], Proto]]] = {
            "send-node-heartbeat": (SendNodeHeartbeatRequest, self._heartbeat),
            "pull-messages": (PullMessagesRequest, self._pull_messages),
            "pull-object": (PullObjectRequest, self._pull_object),
            "push-messages": (PushMessagesRequest, self._push_messages),
            "push-object": (PushObjectRequest, self._push_object),
        }

    def post(self, requests: Mapping[str, bytes]) -> None:
        """Make these the outstanding requests. One that is unchanged keeps its progress."""
        for member, exchange in list(self._exchanges.items()):
            if requests.get(member) != exchange.request:
                self._withdraw(member)
        new = {member: data for member, data in requests.items() if member not in self._exchanges}
        cuts = {request: Parcel.cut(request) for request in set(new.values())}
        for member, request in new.items():
            parcel, pieces = cuts[request]
            exchange = _Exchange(request, secrets.token_hex(32), frozenset(pieces))
            message, tree = parcel.to_flower(self._metadata(member, exchange.id))
            for object_id in self.objects.preregister(self._run, tree):
                if object_id in pieces:
                    self.objects.put(object_id, pieces[object_id].deflate())
            self.state.store_message_ins(message_from_proto(message))
            self._exchanges[member] = exchange
            if member in self._polls:
                self._polls[member].set()

    def take(self) -> tuple[str, bytes, bytes] | None:
        """A member, its request and its whole reply. The request is then no longer posted."""
        for member, exchange in list(self._exchanges.items()):
            if exchange.upload and not exchange.upload.missing:
                parcel = exchange.upload.parcel
                objects = {chunk: self.objects.get(chunk) or b"" for chunk in parcel.chunks}
                self._withdraw(member)
                try:
                    return member, exchange.request, parcel.join(objects)
                except FormatError:
                    return member, exchange.request, b""  # no valid reply is empty
        self.answered.clear()
        return None

    def online(self, member: str) -> bool:
        return member in self.heard and time.monotonic() - self.heard[member] < POLL_SECONDS + 5

    def wake(self) -> None:
        """End the pulls that are waiting."""
        for poll in self._polls.values():
            poll.set()

    def watch(self, member: str) -> asyncio.Event:
        """For a pull to wait on. It is set when the member has a request, and by `wake`."""
        poll = self._polls[member] = asyncio.Event()
        if self._unanswered(member):
            poll.set()
        return poll

    def serve(self, member: str, route: str, body: bytes) -> bytes:
        """Answer a call to the Fleet API from a member that has proved who it is."""
        if route not in self._routes:
            raise Refused(404, "Not Found")
        shape, handler = self._routes[route]
        try:
            request: Any = shape.FromString(body)
        except DecodeError as error:
            raise FormatError("The request is not a Flower Fleet message.") from error
        request.node.node_id = self._node(member)
        answer: bytes = handler(member, request).SerializeToString()
        return answer

    def _heartbeat(self, member: str, request: SendNodeHeartbeatRequest) -> Proto:
        request.heartbeat_interval = POLL_SECONDS
        return fleet_handlers.send_node_heartbeat(request, self.state)

    def _pull_messages(self, member: str, request: PullMessagesRequest) -> Proto:
        if exchange := self._unanswered(member):
            # Flower delivers once, but a member that pulls again has lost what it had.
            self.state.message_ins_store[exchange.id].metadata.delivered_at = ""
        return fleet_handlers.pull_messages(request, self.state, self.objects)

    def _pull_object(self, member: str, request: PullObjectRequest) -> Proto:
        exchange = self._exchanges.get(member)
        if not exchange or request.object_id not in exchange.chunks:
            raise _withdrawn()
        request.run_id = self._run
        return fleet_handlers.pull_object(request, self.state)

    def _push_messages(self, member: str, request: PushMessagesRequest) -> Proto:
        if len(request.messages_list) != 1 or len(request.message_object_trees) != 1:
            raise FormatError("A push must hold exactly one reply.")
        [message], [tree] = request.messages_list, request.message_object_trees
        exchange = self._exchanges.get(member)
        if not exchange or message.metadata.reply_to_message_id != exchange.id:
            raise _withdrawn()
        parcel = Parcel.from_flower(message, tree)
        # The same reply gets the same id, so Flower asks only for the chunks that it lacks.
        reply_id = digest(exchange.id, parcel.inline, parcel.chunks).hex()
        if not exchange.upload or exchange.upload.id != reply_id:
            self._drop_upload(exchange)
            self._make_room(parcel)
        message, tree = parcel.to_flower(self._metadata(member, reply_id, reply_to=exchange.id))
        response = fleet_handlers.push_messages(
            PushMessagesRequest(messages_list=[message], message_object_trees=[tree]), self.state
        )
        missing = set(response.objects_to_push) - {reply_id}
        exchange.upload = _Upload(reply_id, parcel, missing, response.session_id)
        response.objects_to_push[:] = missing
        if not missing:
            self.answered.set()
        return response

    def _push_object(self, member: str, request: PushObjectRequest) -> Proto:
        exchange = self._exchanges.get(member)
        upload = exchange.upload if exchange else None
        if not upload or request.object_id not in upload.missing or _stalled(upload):
            raise _withdrawn()
        check_chunk(request.object_content)
        request.run_id, request.session_id = self._run, upload.session
        response = fleet_handlers.push_object(request, self.state)
        if not response.stored:
            raise FormatError("A part of the message does not match its hash.")
        upload.moved = time.monotonic()
        upload.missing.remove(request.object_id)
        if not upload.missing:
            self.answered.set()
        return response

    def _make_room(self, parcel: Parcel) -> None:
        def full() -> bool:
            uploads = (exchange.upload for exchange in self._exchanges.values())
            held = sum(len(upload.parcel.chunks) for upload in uploads if upload)
            return bool(held and parcel.chunks) and (held + len(parcel.chunks)) * CHUNK > ROOM

        for exchange in self._exchanges.values():
            if exchange.upload and _stalled(exchange.upload) and full():
                self._drop_upload(exchange)
        if full():
            raise Refused(503, "The coordinator is taking other members' uploads first.")

    def _drop_upload(self, exchange: _Exchange) -> None:
        if exchange.upload:
            self.state._cleanup_push_session(exchange.upload.session, cleanup_messages=True)
            exchange.upload = None

    def _withdraw(self, member: str) -> None:
        exchange = self._exchanges.pop(member)
        self._drop_upload(exchange)
        self.state.delete_messages({exchange.id})
        self.objects.delete(exchange.id)

    def _unanswered(self, member: str) -> _Exchange | None:
        exchange = self._exchanges.get(member)
        return exchange if exchange and (not exchange.upload or exchange.upload.missing) else None

    def _node(self, member: str) -> int:
        if member not in self._nodes:
            node = self.state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, member.encode(), 0)
            self.state.activate_node(node, POLL_SECONDS)
            self._nodes[member] = node
        return self._nodes[member]

    def _metadata(self, member: str, message_id: str, reply_to: str = "") -> Metadata:
        """Stamped here for replies too, so that no member's clock matters."""
        node = self._node(member)
        return Metadata(
            run_id=self._run,
            message_id=message_id,
            src_node_id=node if reply_to else SUPERLINK_NODE_ID,
            dst_node_id=SUPERLINK_NODE_ID if reply_to else node,
            reply_to_message_id=reply_to,
            created_at=time.time(),
            ttl=_TTL / 2 if reply_to else _TTL,
            message_type="train",
        )


def _stalled(upload: _Upload) -> bool:
    """Flower is about to end its session, and would throw away the chunks at the next one."""
    silence = time.monotonic() - upload.moved
    return bool(upload.missing) and silence > OBJECT_PUSH_SESSION_TTL_SECONDS - 10


def _withdrawn() -> Refused:
    return Refused(409, "That request is no longer open.")
