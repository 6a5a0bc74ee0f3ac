"""Pages call the APIs in their own process as the browser, so its limits and refusals apply."""

import asyncio

import httpx
import streamlit as st
from starlette.types import ASGIApp


class InProcess(httpx.BaseTransport):
    def __init__(self, api: ASGIApp, address: str) -> None:
        self._transport = httpx.ASGITransport(api, client=(address, 0))

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return asyncio.run(self._handle(request))

    async def _handle(self, request: httpx.Request) -> httpx.Response:
        response = await self._transport.handle_async_request(request)
        return httpx.Response(response.status_code, content=await response.aread())


def browser() -> tuple[str, str]:
    """The URL that it shows, and its own address."""
    return st.context.url or "", st.context.ip_address or "127.0.0.1"  # None means loopback


def connect(api: ASGIApp) -> httpx.Client:
    url, address = browser()
    scheme = "https" if url.startswith("https:") else "http"
    return httpx.Client(base_url=f"{scheme}://localhost", transport=InProcess(api, address))
