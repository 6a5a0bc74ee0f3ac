"""HTTPS to a pinned coordinator, as a member or as anyone."""

import re
import ssl
from collections.abc import Generator, Iterator
from typing import TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.federation.identity import Identity
from services.calls import call
from services.codes import Anchor, Code, is_loopback

SIGN_IN = "sign-in"
CHALLENGE = "WWW-Authenticate"
MAX_ANSWER = 8 * 1024**2  # anything larger comes in chunks
CHUNK = 256 * 1024  # eight seconds at 256 kbit/s, and the most that a cut link loses
MAX_MESSAGE = 2 * 1024**3
TIMEOUT = httpx.Timeout(60, connect=20)
IDLE_SECONDS = 20  # httpx's own 5 would cost each heartbeat a new TLS handshake

T = TypeVar("T")


def meet(code: Code) -> Anchor:
    """Ask the server who it is, sending nothing, and believe it only if the code's pin agrees."""
    with _client(code.address, verify=False) as unverified:
        anchor = read(Anchor, call(unverified, "GET", "/v1/anchor").content)
    if anchor.pin != code.pin:
        raise SecureFLError(
            f"The server at {code.address} is not the one that made this code. Ask for a new one."
        )
    return anchor


def connect(address: str, anchor: Anchor, identity: Identity | None = None) -> httpx.Client:
    try:
        trust = ssl.create_default_context(cadata=anchor.root) if anchor.root else True
    except (ssl.SSLError, TypeError) as error:
        raise FormatError(
            "The coordinator's pinned certificate is damaged. Ask for a new code."
        ) from error
    http = _client(address, trust)
    if identity:
        http.auth = MemberAuth(identity, anchor)
    return http


def read(shape: type[T], answer: str | bytes) -> T:
    try:
        return TypeAdapter(shape).validate_json(answer)
    except ValidationError as error:
        raise FormatError(
            "The server's answer can't be read. Check that both sides run the same secure-fl."
        ) from error


def signed_challenge(coordinator_key: str, challenge: str) -> bytes:
    """What a member signs. It names the coordinator, so no other can pass it on."""
    return f"{coordinator_key} {challenge}".encode()


class MemberAuth(httpx.Auth):
    """Signs the server's challenge, not the time, so that no clock matters."""

    def __init__(self, identity: Identity, anchor: Anchor) -> None:
        self._identity, self._anchor = identity, anchor
        self._proof = "Member"

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        request.headers["Authorization"] = self._proof
        response = yield request
        asked = re.fullmatch(r'Member challenge="(\w+)"', response.headers.get(CHALLENGE, ""))
        if response.status_code == 401 and asked:
            signature = self._identity.sign(SIGN_IN, signed_challenge(self._anchor.key, asked[1]))
            self._proof = f"Member {self._identity.public.hex()}.{asked[1]}.{signature.hex()}"
            request.headers["Authorization"] = self._proof
            yield request


def _client(address: str, verify: ssl.SSLContext | bool) -> httpx.Client:
    try:
        return httpx.Client(
            base_url=address,
            verify=verify,
            trust_env=not is_loopback(address),  # no proxy can reach it
            timeout=TIMEOUT,
            limits=httpx.Limits(keepalive_expiry=IDLE_SECONDS),
            headers={"Accept-Encoding": "identity"},
            event_hooks={"response": [_bound]},
        )
    except (ValueError, ImportError, httpx.InvalidURL) as error:  # its text may hold a password
        raise SecureFLError(
            "A proxy setting can't be used. Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY: "
            "a proxy is named as http://HOST:PORT."
        ) from error


def _bound(response: httpx.Response) -> None:
    response.headers.pop("Content-Encoding", None)  # not asked for, so never inflated
    assert isinstance(response.stream, httpx.SyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx.SyncByteStream):
    def __init__(self, stream: httpx.SyncByteStream) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for part in self._stream:
            size += len(part)
            if size > MAX_ANSWER:
                raise FormatError(f"The server's answer is over the limit of {MAX_ANSWER:,} bytes.")
            yield part

    def close(self) -> None:
        self._stream.close()
