"""Codes that people pass on: where a coordinator is, and how to know it."""

import base64
import re
from typing import Annotated, Self
from urllib.parse import urlsplit

import msgpack
from pydantic import AfterValidator, Field

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.record import Record, digest

DEFAULT_PORT = 8443
PREFIX = "sfl1"  # the format's version

Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]  # an Ed25519 public key


def address_of(text: str) -> str:
    """`https://host:port`, from a host, a host and port, or an HTTPS address."""
    try:
        parts = urlsplit(text if "//" in text else f"//{text}")
        host = (parts.hostname or "").encode("idna").decode()
        port = parts.port or (443 if parts.scheme else DEFAULT_PORT)
        if (
            parts.scheme not in ("", "https")
            or parts.path.strip("/")
            or "@" in parts.netloc
            or host in ("0.0.0.0", "::")
            or not re.fullmatch(r"[a-z0-9._:-]{1,253}", host)
        ):
            raise ValueError(text)
    except ValueError as error:
        raise SecureFLError(
            f"{text!r} is not an address that members can reach. "
            f"Give HOST or HOST:PORT, as in fl.example.org:{DEFAULT_PORT}."
        ) from error
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


Address = Annotated[str, AfterValidator(address_of)]


class Anchor(Record):
    """Who a coordinator is."""

    key: Key  # signs its models
    root: str | None = Field(max_length=20_000)  # of its TLS chain; None for the public roots

    @property
    def pin(self) -> bytes:
        return self.digest()[:20]


class Code(Record):
    address: Address
    pin: bytes
    secret: bytes = b""  # an invitation's; a code for following the published model has none

    def __str__(self) -> str:
        body = msgpack.packb((self.address.removeprefix("https://"), self.pin, self.secret))
        return PREFIX + base64.b32encode(body + _check(body)).decode().rstrip("=").lower()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Case, quotes and the line breaks that messengers add don't matter."""
        letters = re.sub(r"[\W_]", "", text.lower())
        try:
            if not letters.startswith(PREFIX):
                raise ValueError(letters)
            letters = letters.removeprefix(PREFIX)
            data = base64.b32decode(letters + "=" * (-len(letters) % 8), casefold=True)
            if _check(data[:-3]) != data[-3:]:
                raise ValueError(letters)
            address, pin, secret = msgpack.unpackb(data[:-3])
            return cls(address=address, pin=pin, secret=secret)
        except (ValueError, TypeError) as error:
            raise FormatError(
                f"That code is cut short or mistyped. Copy all of it: it starts with {PREFIX}."
            ) from error


def _check(body: bytes) -> bytes:
    return digest("code", body)[:3]
