"""Calling one of our services, with its errors turned back into one line."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from secure_fl.errors import SecureFLError
from secure_fl.photos.names import printable


class Refused(SecureFLError):
    """A service says no. Routes raise it, and `call` raises it again at the client."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Unreachable(SecureFLError):
    """No answer came. Trying again may help."""


def call(http: httpx.Client, method: str, path: str, **options: Any) -> httpx.Response:
    with explained():
        return http.request(method, path, **options).raise_for_status()


@contextmanager
def explained() -> Iterator[None]:
    """Turn httpx's errors into `Refused` and `Unreachable`."""
    try:
        yield
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        try:
            reason = printable(str(error.response.json()["detail"])[:500])
        except (ValueError, KeyError, TypeError, RecursionError):
            reason = f"{error.request.url.host} answered with HTTP status {status}."
        raise Refused(status, reason) from error
    except httpx.RequestError as error:
        raise Unreachable(
            f"Can't reach {error.request.url.netloc.decode()}: {_cause(error)}"
        ) from error


def _cause(error: BaseException) -> str:
    root: BaseException | None = error
    while root is not None and not isinstance(root, ssl.SSLCertVerificationError):
        root = root.__cause__ or root.__context__
    if not isinstance(root, ssl.SSLCertVerificationError):
        cause = re.sub(r"^\[.*?\] |\.$", "", str(error)) or "no answer"
        return f"{cause}. Check the link, and that it is running."
    if root.verify_code in (9, 10):  # OpenSSL's "not yet valid" and "has expired"
        return f"{root.verify_message}. Check this computer's clock and date."
    return f"its certificate is not the expected one ({root.verify_message}). Ask its operator."
