"""The coordinator's one listener."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from fastapi import FastAPI

from services.codes import is_loopback
from services.coordinator.api import create_app
from services.coordinator.home import CoordinatorHome
from services.coordinator.service import Service
from services.homes import sole_user
from services.web import Server


def interface_for(address: str) -> tuple[str, int]:
    """Where to listen so as to be reached at this address."""
    parts = urlsplit(address)
    host, port = parts.hostname or "", parts.port or 443
    if is_loopback(address):
        return host, port
    return "::" if ":" in host else "0.0.0.0", port


@contextmanager
def coordinator_server(
    home: CoordinatorHome,
    listener: socket.socket,
    add_pages: Callable[[FastAPI], None] = lambda _: None,
) -> Iterator[Server]:
    with sole_user(home.folder, "coordinator serve"):
        home.announce(*listener.getsockname()[:2])
        service = Service(home)
        app = create_app(service)
        add_pages(app)
        yield Server(app, home.certificate(), on_stop=service.link.wake)
