"""Validated, immutable values with one canonical encoding."""

import hashlib
from typing import Annotated, Any, Self, TypeVar

import msgpack
from pydantic import BaseModel, ConfigDict, FailFast, Field, TypeAdapter, ValidationError

from secure_fl.errors import FormatError

FORMAT = 1
MAX_ITEMS, MAX_KEYS = 2_000_000, 10_000  # in one list, and in one map

Digest = Annotated[bytes, Field(min_length=32, max_length=32, strict=True)]
T = TypeVar("T")
Many = Annotated[tuple[T, ...], FailFast()]  # an error for each item would dwarf the message


def digest(*parts: object) -> bytes:
    """SHA-256 of the parts, encoded so that no two lists of parts give the same bytes."""
    return hashlib.sha256(msgpack.packb(parts)).digest()


def explain(error: ValidationError) -> str:
    """The first problem in one line, without the input's own values."""
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: " * bool(place) + problem["msg"].removeprefix("Value error, ")


def parse(shape: TypeAdapter[T], data: bytes, what: str) -> T:
    """Read what `Record.to_bytes` wrote."""
    try:
        version, fields = msgpack.unpackb(data, max_array_len=MAX_ITEMS, max_map_len=MAX_KEYS)
        if version != FORMAT:
            raise FormatError(f"The {what} is not in format {FORMAT}: upgrade secure-fl.")
        return shape.validate_python(fields)
    except ValidationError as error:
        raise FormatError(f"The {what} is not valid ({explain(error)[:200]}).") from error
    except (ValueError, TypeError) as error:
        raise FormatError(f"The {what} is damaged or was not written by secure-fl.") from error


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def to_bytes(self) -> bytes:
        data: bytes = msgpack.packb((FORMAT, self.model_dump()))
        return data

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return parse(TypeAdapter(cls), data, cls.__name__.lower())

    def digest(self) -> bytes:
        return hashlib.sha256(self.to_bytes()).digest()

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
