"""Streamlit as an ASGI app, set up to be safe and light."""

import re
from functools import partial
from pathlib import Path

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Mount, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit.file_util import get_static_dir
from streamlit.web.bootstrap import load_config_options

from dashboard.markup import on_error
from dashboard.navigation import show
from dashboard.uploads import LimitUploads
from services.clinic.schema import MAX_PHOTO_MEGABYTES
from services.pages import Site

HERE = Path(__file__).parent
LOOPBACK = ["localhost", "127.0.0.1"]
OPTIONS = {  # these outrank any config.toml that the computer has for other Streamlit apps
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "client.allowedOrigins": [],
    "runner.postScriptGC": False,  # a full collection is slow once torch is loaded
    "server.headless": True,
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.maxWidgetStateSize": 1,
    # A phone may drop the connection for as long as its camera is open.
    "server.disconnectedSessionTTL": 600,
    "theme.base": "light",
    "theme.primaryColor": "#25683a",
    "theme.backgroundColor": "#faf9f4",
    "theme.secondaryBackgroundColor": "#efeee5",
    "theme.textColor": "#1d2a20",
    "theme.font": "system-ui, Roboto, 'Noto Sans', sans-serif",
    "theme.baseRadius": "0.6rem",
    "theme.showWidgetBorder": True,
}
HEADERS = {
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",  # a case's address is its key
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'none'",
}


def create(site: Site) -> ASGIApp:
    load_config_options(
        OPTIONS
        | {
            "server.maxUploadSize": MAX_PHOTO_MEGABYTES if site.clinic else 0,
            # These ask for no password, so no other site's name may point at them.
            "server.allowedHosts": LOOPBACK if site.demo or site.comparison else [],
        }
    )
    page = _front_page()

    async def front(_request: Request) -> HTMLResponse:
        return HTMLResponse(page, headers=HEADERS)

    app = st.App(
        partial(show, site),
        routes=[Route("/", front), Route("/{page}", front)],
        middleware=[
            Middleware(SameOrigin),
            Middleware(GZipMiddleware, compresslevel=6),  # Streamlit skips its scripts
            Middleware(LimitUploads),
        ],
        on_script_error=on_error,
    )
    # Streamlit would tell anyone how many visitors it has.
    return Router([Route("/_stcore/metrics", HTMLResponse("Not found", 404)), Mount("", app)])


class SameOrigin:
    """Only our own pages may call.

    Streamlit would admit a page from any port of this computer. To judge any other, it would ask
    a server on the internet for this computer's address.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "websocket":
            headers = Headers(scope=scope)
            if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
                app = WebSocketClose()
        await app(scope, receive, send)


def _front_page() -> str:
    """Streamlit's own, with our style and script, and without its fonts: half of a first load."""
    static = Path(get_static_dir())
    (theirs,) = static.glob("static/css/index.*.css")
    files = static / "index.html", theirs, HERE / "page.css", HERE / "icons.css", HERE / "page.js"
    page, *styles, script = (file.read_text(encoding="utf-8") for file in files)
    page = re.sub(r'<link\s+rel="(preload|shortcut icon|stylesheet)"[^>]*>', "", page)
    style = re.sub(r"@font-face{[^}]*}", "", "".join(styles))
    icon = (
        "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'>"
        "<path d='M2 14C1 5 6 2 14 2c0 8-3 13-12 12' fill='%2325683a'/></svg>"
    )
    head = f'<link rel="icon" href="{icon}"><style>{style}</style><script>{script}</script></head>'
    return page.replace("<title>Streamlit", "<title>secure-fl").replace("</head>", head)
