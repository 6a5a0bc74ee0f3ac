"""Uvicorn would wait for ever for the rest of a request, and keep what it has of it."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

STALL_SECONDS: float = 120


class DropStalled(H11Protocol):
    """Closes a connection that goes silent while it owes headers or a body."""

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def data_received(self, data: bytes) -> None:
        self._timer.cancel()
        self._start_timer()
        super().data_received(data)

    def handle_websocket_upgrade(self, event: Any) -> None:
        self._timer.cancel()  # a WebSocket has its own pings
        super().handle_websocket_upgrade(event)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        self._timer = self.loop.call_later(STALL_SECONDS, self._check)

    def _check(self) -> None:
        cycle = self.cycle
        if self.flow.read_paused or (cycle and not (cycle.more_body or cycle.response_complete)):
            self._start_timer()  # it is the server that is slow
        else:
            self.transport.close()
