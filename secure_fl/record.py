"""Validated, immutable values with one canonical encoding."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar

import msgpack
from pydantic import BaseModel, ConfigDict, FailFast, Field, ValidationError

from secure_fl.errors import FormatError
from secure_fl.storage import Store

FORMAT = 1
MAX_ITEMS, MAX_KEYS = 5_000_000, 10_000  # in one message, and in one map

# The first bytes of MessagePack's lists and maps.
_LISTS, _MAPS = {*range(0x90, 0xA0), 0xDC, 0xDD}, {*range(0x80, 0x90), 0xDE, 0xDF}

Digest = Annotated[bytes, Field(min_length=32, max_length=32, strict=True)]
T = TypeVar("T")
Many = Annotated[tuple[T, ...], FailFast()]  # an error for each item would dwarf the message


def digest(*parts: object) -> bytes:
    """SHA-256 of the parts, encoded so that no two lists of parts give the same bytes."""
    return hashlib.sha256(msgpack.packb(parts)).digest()


def explain(error: ValidationError) -> str:
    """The first problem in one line, without the input's own values."""
    problem = error.errors()[0]
    place = repr(".".join(map(str, problem["loc"])))[1:-1]  # an unknown field's name is input too
    return f"{place}: " * bool(place) + problem["msg"].removeprefix("Value error, ")


def parse(validate: Callable[[Any], T], data: bytes, what: str, *, own: bool = False) -> T:
    """Read what `Record.to_bytes` wrote. Only one's `own` records may be of any size."""
    try:
        if not own and _is_too_long(data):
            raise FormatError(f"The {what} is damaged, or holds over {MAX_ITEMS:,} items.")
        version, fields = msgpack.unpackb(data, max_map_len=MAX_KEYS)
        if version != FORMAT:
            raise FormatError(f"The {what} is not in format {FORMAT}: upgrade secure-fl.")
        return validate(fields)
    except ValidationError as error:
        raise FormatError(f"The {what} is not valid ({explain(error)[:200]}).") from error
    except (ValueError, TypeError, IndexError, msgpack.UnpackException) as error:
        raise FormatError(f"The {what} is damaged or was not written by secure-fl.") from error


def _is_too_long(data: bytes) -> bool:
    """Count without building. msgpack limits only each list, and builds 64 bytes from one."""
    reader = msgpack.Unpacker(max_buffer_size=len(data))
    reader.feed(data)
    seen, declared = 0, 1
    while seen < declared <= MAX_ITEMS:
        seen += 1
        if (mark := data[reader.tell()]) in _LISTS:
            declared += reader.read_array_header()
        elif mark in _MAPS:
            declared += 2 * reader.read_map_header()
        else:
            reader.skip()
    return declared > MAX_ITEMS


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def to_bytes(self) -> bytes:
        data: bytes = msgpack.packb((FORMAT, self.model_dump()))
        return data

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return parse(cls.model_validate, data, cls.__name__.lower())

    @classmethod
    def from_store(cls, store: Store, name: str) -> Self | None:
        data = store.get(name)
        return None if data is None else parse(cls.model_validate, data, f"file '{name}'", own=True)

    def digest(self) -> bytes:
        return hashlib.sha256(self.to_bytes()).digest()

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
