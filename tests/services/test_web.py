import asyncio
import socket
from contextlib import contextmanager

import httpx
import pytest
from fastapi import FastAPI, Request, Response, WebSocket
from websockets import ConnectionClosed
from websockets.sync.client import connect

from services import stalls
from services.web import MAX_PAGE_MESSAGE, BodyLimit, Server, in_background, listen
from tests.services.stack import until

HALF_SENT = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\n" + bytes(80)


@contextmanager
def serving():
    app = FastAPI()

    @app.post("/")
    async def measure(request: Request):
        return len(await request.body())

    listener, limit = listen("127.0.0.1", 0), BodyLimit(app, limit=100, total=150)
    address, server = listener.getsockname(), Server(limit)
    with (
        in_background(server, listener),
        httpx.Client(
            base_url=f"http://127.0.0.1:{address[1]}", trust_env=False, timeout=99
        ) as http,
    ):
        until(lambda: server.started)
        yield address, http, limit


def test_bodies_in_flight_share_one_limit():
    with serving() as (address, http, limit):
        with socket.create_connection(address) as slow:
            slow.sendall(HALF_SENT)
            until(lambda: limit._in_flight == 80)
            assert http.post("/", content=bytes(71)).status_code == 503
            assert http.post("/", content=bytes(70)).json() == 70
        until(lambda: limit._in_flight == 0)
        assert http.post("/", content=bytes(100)).json() == 100


@pytest.mark.parametrize("sent", [b"", HALF_SENT[:20], HALF_SENT], ids=["nothing", "head", "body"])
def test_a_request_that_stalls_is_dropped(sent, monkeypatch):
    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.2)
    with serving() as (address, _, limit), socket.create_connection(address, 99) as slow:
        slow.sendall(sent)
        assert slow.recv(1) == b""
        until(lambda: limit._in_flight == 0)


def test_a_slow_answer_is_no_stall(monkeypatch):
    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.1)
    listener = listen("127.0.0.1", 0)

    async def slow(scope, receive, send):
        if scope["type"] == "http":
            await asyncio.sleep(0.5)
            await Response("late")(scope, receive, send)

    with socket.create_connection(listener.getsockname(), 99) as client:
        client.sendall(HALF_SENT + bytes(20))  # all there before the server starts
        with in_background(Server(slow), listener):
            assert client.recv(12) == b"HTTP/1.1 200"


def test_connections_notice_a_peer_that_has_vanished():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


def test_a_websocket_message_over_the_limit_is_refused():
    app, listener = FastAPI(), listen("127.0.0.1", 0)

    @app.websocket("/")
    async def measure(page: WebSocket):
        await page.accept()
        async for data in page.iter_bytes():
            await page.send_text(str(len(data)))

    url = f"ws://127.0.0.1:{listener.getsockname()[1]}"
    with in_background(Server(app), listener), connect(url, proxy=None, open_timeout=99) as page:
        page.send(bytes(MAX_PAGE_MESSAGE))
        assert page.recv() == str(MAX_PAGE_MESSAGE)
        with pytest.raises(ConnectionClosed):
            page.send(bytes(MAX_PAGE_MESSAGE + 1))
            page.recv()
