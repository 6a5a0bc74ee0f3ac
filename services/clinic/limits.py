"""How often one address may ask for something."""

import threading
import time
from collections import OrderedDict, deque

from fastapi import Request
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from services.calls import Refused
from services.clinic.languages import N_


class RateLimit:
    """At most `times` in any `seconds`, for each address. Routes use it as a dependency."""

    def __init__(self, times: int, seconds: float) -> None:
        self._times = times
        self._seconds = seconds
        self._seen: OrderedDict[str, deque[float]] = OrderedDict()  # the longest silent first
        self._lock = threading.Lock()

    def __call__(self, request: Request) -> None:
        self.count(request.client.host if request.client else "", time.monotonic())

    def count(self, address: str, now: float) -> None:
        with self._lock:
            while self._seen and next(iter(self._seen.values()))[-1] <= now - self._seconds:
                self._seen.popitem(last=False)
            times = self._seen.setdefault(address, deque(maxlen=self._times))
            if len(times) == self._times and times[0] > now - self._seconds:
                raise Refused(429, N_("Too many tries. Wait a few minutes, then try again."))
            times.append(now)
            self._seen.move_to_end(address)


class LimitSending:
    """A limit on all that carries a body, the pages' uploads too, before the body is read."""

    def __init__(self, app: ASGIApp, times: int, seconds: float) -> None:
        self._app = app
        self._limit = RateLimit(times, seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope.get("method") in ("POST", "PUT"):
            try:
                self._limit(Request(scope))
            except Refused as refusal:
                app = JSONResponse({"detail": str(refusal)}, refusal.status)
        await app(scope, receive, send)
