"""A TCP proxy on loopback that counts bytes, and can play a slow link that keeps dropping."""

import asyncio
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from benchmarks.processes import LOOPBACK


@dataclass(frozen=True)
class Line:
    bits_per_second: float = math.inf  # each way, over all connections
    round_trip: float = 0
    cut_every: float = math.inf  # seconds
    cut_after: float = math.inf  # bytes uploaded on one connection
    idle_seconds: float = math.inf  # of silence both ways, after which a connection is closed


PERFECT = Line()


@dataclass
class _Way:
    carried: int = 0
    free_at: float = 0


class Proxy:
    def __init__(self, target: int, line: Line) -> None:
        self.port = self.cuts = self.idled = 0
        self._target, self._line = target, line
        self._up, self._down = _Way(), _Way()
        self._open: set[asyncio.StreamWriter] = set()

    @property
    def uploaded(self) -> int:
        return self._up.carried

    async def serve(self, ready: threading.Event, stop: threading.Event) -> None:
        server = await asyncio.start_server(self._connect, LOOPBACK, 0, limit=2**20)
        self.port = server.sockets[0].getsockname()[1]
        ready.set()
        while not await asyncio.to_thread(stop.wait, min(self._line.cut_every, 86_400)):
            self.cuts += 1
            self._cut()
        server.close()
        self._cut()

    def _cut(self) -> None:
        for writer in self._open:
            writer.transport.abort()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ends = {writer}
        with suppress(OSError, ExceptionGroup, asyncio.CancelledError):
            await asyncio.sleep(self._line.round_trip)  # TCP's handshake
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self._target)
            ends.add(far_writer)
            self._open |= ends
            try:
                async with asyncio.timeout(None) as idle, asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._carry(reader, far_writer, self._up, idle))
                    tasks.create_task(self._carry(far_reader, writer, self._down, idle))
            except TimeoutError:
                self.idled += 1
        self._open -= ends
        for end in ends:
            end.close()

    async def _carry(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        way: _Way,
        idle: asyncio.Timeout,
    ) -> None:
        loop, rate = asyncio.get_running_loop(), self._line.bits_per_second / 8
        room = self._line.cut_after if way is self._up else math.inf
        delay, packet = self._line.round_trip / 2, int(min(rate / 10, room / 20, 2**20))

        def deliver(data: bytes) -> None:
            if not writer.is_closing():  # a cut loses what was in flight
                writer.write(data)

        while (data := await reader.read(packet)) and not writer.is_closing():
            if (room := room - len(data)) < 0:
                self.cuts += 1
                raise ConnectionAbortedError
            if self._line.idle_seconds < math.inf and not idle.expired():
                idle.reschedule(loop.time() + self._line.idle_seconds)
            way.free_at = max(way.free_at, loop.time()) + len(data) / rate
            await asyncio.sleep(way.free_at - loop.time())
            way.carried += len(data)
            loop.call_later(delay, deliver, data)
            await writer.drain()
        loop.call_later(delay, writer.close)
        await writer.wait_closed()


@contextmanager
def proxy_to(port: int, line: Line = PERFECT) -> Iterator[Proxy]:
    proxy, ready, stop = Proxy(port, line), threading.Event(), threading.Event()
    thread = threading.Thread(target=asyncio.run, args=(proxy.serve(ready, stop),))
    thread.start()
    ready.wait()
    try:
        yield proxy
    finally:
        stop.set()
        thread.join()
