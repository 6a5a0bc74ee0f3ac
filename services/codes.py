"""Codes that people pass on: where a coordinator is, and how to know it."""

import base64
import re
from typing import Annotated, Self

import httpx
import msgpack
from pydantic import AfterValidator, Field

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.record import Record, digest

DEFAULT_PORT = 8443
PREFIX = "sfl1"  # the format's version
MAX_ADDRESS, MAX_CODE = 300, 5000  # characters

Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]  # an Ed25519 public key


def address_of(text: str) -> str:
    """`https://host:port`, from a host, a host and port, or an HTTPS address."""
    text = text.strip()
    try:
        if len(text) > MAX_ADDRESS:
            raise ValueError(text)
        url = httpx.URL(text if "//" in text else f"//{text}")
        host = url.raw_host.decode().lower()
        host.encode("idna")  # as TLS will: it refuses an empty or overlong label
        usual = 443 if url.scheme else DEFAULT_PORT
        port = usual if url.port is None else url.port
        if (
            url.scheme not in ("", "https")
            or url.userinfo
            or url.raw_path != b"/"
            or url.host in ("0.0.0.0", "::")
            or not re.fullmatch(r"[a-z0-9._:-]{1,253}", host)
            or not 0 < port < 2**16
        ):
            raise ValueError(text)
    except (ValueError, httpx.InvalidURL) as error:
        raise SecureFLError(
            f"{text[:MAX_ADDRESS]!r} is not an address that members can reach. "
            f"Give HOST or HOST:PORT, as in fl.example.org:{DEFAULT_PORT}."
        ) from error
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


def is_loopback(address: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", httpx.URL(address).host))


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
    secret: bytes = Field(default=b"", max_length=32)  # only an invitation has one

    def __str__(self) -> str:
        body = msgpack.packb((self.address.removeprefix("https://"), self.pin, self.secret))
        return PREFIX + base64.b32encode(body + _check(body)).decode().rstrip("=").lower()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Case, quotes and the line breaks that messengers add don't matter."""
        letters = re.sub(r"[\W_]", "", text[:MAX_CODE].lower())
        try:
            if len(text) > MAX_CODE or not letters.startswith(PREFIX):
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
