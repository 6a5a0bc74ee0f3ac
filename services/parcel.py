"""Bytes as a Flower message: inline when small, otherwise as chunks that travel one by one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from flwr.app.message.arraychunk import ArrayChunk
from flwr.proto.message_pb2 import Message, Metadata, ObjectTree
from flwr.proto.recorddict_pb2 import ConfigRecord, ConfigRecordValue, RecordDict
from flwr.supercore.inflatable.inflatable_object import is_valid_sha256_hash

from secure_fl.errors import FormatError
from services.connection import CHUNK, MAX_MESSAGE

INLINE = 64 * 1024
POLL_SECONDS = 25  # a pull waits this long for a request: less than proxies let a line idle
BULLETIN_HEADER = "secure-fl-bulletin"


def check_chunk(content: bytes) -> None:
    if len(content) > CHUNK + 100:  # Flower adds a short header
        raise FormatError(f"A part of a message is over the limit of {CHUNK:,} bytes.")


@dataclass(frozen=True)
class Parcel:
    inline: bytes
    chunks: tuple[str, ...]  # Flower's object ids, which are hashes, in order

    @classmethod
    def cut(cls, data: bytes) -> tuple[Self, dict[str, ArrayChunk]]:
        if len(data) <= INLINE:
            return cls(data, ()), {}
        view = memoryview(data)
        pieces = [ArrayChunk(view[start : start + CHUNK]) for start in range(0, len(view), CHUNK)]
        ids = tuple(piece.object_id for piece in pieces)
        return cls(b"", ids), dict(zip(ids, pieces, strict=True))

    def join(self, objects: Mapping[str, bytes]) -> bytes:
        try:
            pieces = [ArrayChunk.inflate(objects[chunk]).data for chunk in self.chunks]
        except ValueError as error:
            raise FormatError("A part of the message is damaged.") from error
        return b"".join([self.inline, *pieces])

    def to_flower(self, metadata: Metadata) -> tuple[Message, ObjectTree]:
        entry = ConfigRecord.Item(key="inline", value=ConfigRecordValue(bytes=self.inline))
        record = RecordDict.Item(key="secure-fl", config_record=ConfigRecord(items=[entry]))
        children = [ObjectTree(object_id=chunk) for chunk in self.chunks]
        return (
            Message(metadata=metadata, content=RecordDict(items=[record])),
            ObjectTree(object_id=metadata.message_id, children=children),
        )

    @classmethod
    def from_flower(cls, message: Message, tree: ObjectTree) -> Self:
        """Takes the bytes and nothing else, whatever else the message holds."""
        records = message.content.items
        entries = records[0].config_record.items if records else ()
        inline = entries[0].value.bytes if entries else b""
        chunks = tuple(child.object_id for child in tree.children)
        if len(inline) > INLINE or len(chunks) * CHUNK > MAX_MESSAGE:
            raise FormatError(f"The message is over the limit of {MAX_MESSAGE:,} bytes.")
        if not all(map(is_valid_sha256_hash, chunks)):
            raise FormatError("The message names its parts wrongly.")
        return cls(inline, chunks)
