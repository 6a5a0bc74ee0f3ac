"""A member's adapter to Flower: requests in and replies out, over the Fleet API.

It makes five of the API's calls. Those that fetch a run or its app bundle are not among them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
from flwr.proto.fleet_pb2 import PullMessagesRequest, PushMessagesRequest
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.message_pb2 import Metadata, PullObjectRequest, PushObjectRequest
from flwr.supercore.protobuf.client import ProtobufCall, ProtobufRequestContext
from flwr.supernode.fleet_http_client import FleetHttpClient

from secure_fl.errors import FormatError
from secure_fl.progress import Progress, silent
from services.calls import explained
from services.parcel import BULLETIN_HEADER, Parcel, check_chunk


@dataclass(frozen=True)
class Request:
    id: str
    data: bytes


class Link:
    """After a cut, call the same method again: it goes on from the last whole chunk."""

    def __init__(self, http: httpx.Client, progress: Progress = silent) -> None:
        self.bulletin = ""  # the news that came with the last pull
        self._progress = progress
        self._received: dict[str, bytes] = {}
        self._fleet = FleetHttpClient(str(http.base_url), interceptors=[self], verify=False)
        self._fleet.close()
        self._fleet._client = http  # ours knows the server's certificate and the member's key

    def receive(self) -> Request | None:
        """Wait a while for a request."""
        with _calling():
            pulled = self._fleet.PullMessages(PullMessagesRequest())
            if not pulled.messages_list or not pulled.message_object_trees:
                return None
            message = pulled.messages_list[0]
            parcel = Parcel.from_flower(message, pulled.message_object_trees[0])
            have = self._received
            self._received = have = {chunk: have[chunk] for chunk in parcel.chunks if chunk in have}
            for done, chunk in enumerate(parcel.chunks, 1):
                if chunk not in have:
                    part = self._fleet.PullObject(PullObjectRequest(object_id=chunk))
                    check_chunk(part.object_content)
                    have[chunk] = part.object_content
                    self._progress("Downloading", done, len(parcel.chunks))
        self._received = {}
        return Request(message.metadata.message_id, parcel.join(have))

    def reply(self, request: Request, data: bytes) -> None:
        parcel, pieces = Parcel.cut(data)
        message, tree = parcel.to_flower(Metadata(reply_to_message_id=request.id))
        with _calling():
            push = PushMessagesRequest(messages_list=[message], message_object_trees=[tree])
            missing = pieces.keys() & self._fleet.PushMessages(push).objects_to_push
            for done, chunk in enumerate(missing, len(pieces) - len(missing) + 1):
                content = pieces[chunk].deflate()
                self._fleet.PushObject(PushObjectRequest(object_id=chunk, object_content=content))
                self._progress("Uploading", done, len(pieces))

    def expect_again(self, request: Request) -> None:
        """Save downloading it a second time."""
        _, pieces = Parcel.cut(request.data)
        self._received = {chunk: piece.deflate() for chunk, piece in pieces.items()}

    def heartbeat(self) -> None:
        """Say that this member is still at work."""
        with _calling():
            self._fleet.SendNodeHeartbeat(SendNodeHeartbeatRequest())

    def intercept(self, context: ProtobufRequestContext, call_next: ProtobufCall) -> httpx.Response:
        context.request.headers[BULLETIN_HEADER] = self.bulletin  # a pull waits if it still holds
        response = call_next(context)
        self.bulletin = response.headers.get(BULLETIN_HEADER, self.bulletin)
        return response


@contextmanager
def _calling() -> Iterator[None]:
    try:
        with explained():
            yield
    except ValueError as error:
        raise FormatError("The coordinator's answer is not a Flower Fleet message.") from error
