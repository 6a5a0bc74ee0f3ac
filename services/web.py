"""What every HTTP service shares: errors, limits, listening."""

import asyncio
import os
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from secure_fl.errors import SecureFLError
from secure_fl.storage import StorageError
from services.calls import Refused
from services.stalls import DropStalled

MAX_IN_FLIGHT = 2**30  # bytes, in the bodies of all requests under way
MAX_PAGE_MESSAGE = 2 * 1024**2  # bytes from a browser's WebSocket, which `BodyLimit` can't see


def create_api(title: str, *, max_body: int) -> FastAPI:
    """An app whose every error is `{"detail": one line}`. It has no route yet."""
    app = FastAPI(title=title, version="1", openapi_url=None)
    app.add_middleware(BodyLimit, limit=max_body)

    @app.exception_handler(SecureFLError)
    async def refuse(_request: Request, error: SecureFLError) -> JSONResponse:
        status = 507 if isinstance(error, StorageError) else 400
        return JSONResponse(
            {"detail": str(error)}, error.status if isinstance(error, Refused) else status
        )

    @app.exception_handler(RequestValidationError)
    async def explain(_request: Request, error: RequestValidationError) -> JSONResponse:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        cause = f"{place}: {problem['msg'].removeprefix('Value error, ')}"
        return JSONResponse({"detail": f"The request is not valid ({cause[:200]})."}, 422)

    return app


class BodyLimit:
    """Refuse a body that is over `limit` bytes, or that takes those in flight over `total`."""

    def __init__(self, app: ASGIApp, limit: int, total: int = MAX_IN_FLIGHT) -> None:
        self.app = app
        self.limit = limit
        self.total = total
        self._in_flight = 0
        self._lock = threading.Lock()  # pages call the API from their own threads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        detail = f"The request is over the limit of {self.limit:,} bytes."
        if int(Headers(scope=scope).get("content-length", 0)) > self.limit:
            return await JSONResponse({"detail": detail}, 413)(scope, receive, send)
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += (more := len(message.get("body", b"")))
            in_flight = self._count(more)
            if size > self.limit:
                raise HTTPException(413, detail)
            if more and in_flight > self.total:
                raise HTTPException(503, "Too many uploads are under way. Try again in a minute.")
            return message

        try:
            with suppress(ClientDisconnect):  # nobody is left to answer
                await self.app(scope, counted, send)
        finally:
            self._count(-size)
        return None

    def _count(self, change: int) -> int:
        with self._lock:
            self._in_flight += change
            return self._in_flight


def listen(host: str, port: int) -> socket.socket:
    """Claim the port before anything slow starts. Port 0 is any free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", None)
        cause = os.strerror(number) if number and number > 0 else error
        raise SecureFLError(
            f"Can't listen on {host}, port {port}: {cause}. Choose another --port."
        ) from error
    # Connections inherit this. Without it a small answer waits 40 ms behind its own headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # finds peers that vanished
    return listener


class Server(uvicorn.Server):
    """Start it with `run([listen(host, port)])`. `tls` is a certificate file and its key file."""

    def __init__(
        self,
        app: ASGIApp,
        tls: tuple[Path, Path] | None = None,
        on_stop: Callable[[], None] = lambda: None,
    ) -> None:
        config = uvicorn.Config(
            app,
            ssl_certfile=tls and tls[0],
            ssl_keyfile=tls and tls[1],
            http=DropStalled,  # on h11: unlike httptools, it limits the size of headers
            ws_max_size=MAX_PAGE_MESSAGE,
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=2,
        )
        try:
            config.load()
        except ssl.SSLError as error:
            raise SecureFLError(
                "The certificate or its key can't be used. Give a matching pair of PEM files."
            ) from error
        super().__init__(config)
        self._on_stop = on_stop

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_stop()  # lets requests that wait for news end before they are cut off
        asyncio.get_running_loop().call_later(0.15, self._hang_up)
        await super().shutdown(sockets)

    def _hang_up(self) -> None:
        """An idle client never answers TLS's goodbye."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()


@contextmanager
def in_background(server: Server, listener: socket.socket) -> Iterator[None]:
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(10)
