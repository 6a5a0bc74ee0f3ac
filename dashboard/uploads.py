"""The photos that open pages hold. All lie in Streamlit's store of uploads, which has no limits."""

import asyncio
import hashlib
import re
from collections.abc import Iterable

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.runtime import Runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

from services.clinic.schema import MAX_BODY

MAX_FILES, MAX_PAGE_BYTES = 100, MAX_BODY + 2**20  # for one page: a plant's photos and previews
MAX_BYTES = 2**29  # for all pages
KEEP_SECONDS: float = 3600  # after a page's last upload


def hold(data: bytes) -> str:
    """Keep it for this page, under a name that only the same bytes get."""
    name = hashlib.sha256(data).hexdigest()
    _store().add_file(_page(), UploadedFileRec(name, "", "", data))
    return name


def held(names: list[str]) -> list[bytes]:
    """Those that this page still has."""
    return [file.data for file in _store().get_files(_page(), names)]


def release(names: Iterable[str]) -> None:
    for name in names:
        _store().remove_file(_page(), name)


class LimitUploads:
    """Refuses what is too much for one page, and clears the idlest pages to make room."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._expiry: dict[str, asyncio.TimerHandle] = {}  # by page, the longest idle first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = re.search(r"/_stcore/upload_file/([^/]+)/[^/]+$", scope.get("path", ""))
        if not upload or scope.get("method") != "PUT":
            return await self._app(scope, receive, send)
        page, size = upload[1], 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            sizes = _sizes(page)  # afresh, because a browser sends several at once
            if sum(sizes) + size > MAX_PAGE_BYTES or len(sizes) >= MAX_FILES:
                raise HTTPException(413, "This page holds too many photos. Send fewer at once.")
            return message

        await self._app(scope, counted, send)
        return self._make_room(page) if _sizes(page) else None

    def _make_room(self, page: str) -> None:
        if timer := self._expiry.pop(page, None):
            timer.cancel()
        self._expiry[page] = asyncio.get_running_loop().call_later(KEEP_SECONDS, self._clear, page)
        while sum(sum(_sizes(each)) for each in self._expiry) > MAX_BYTES:
            self._clear(next(iter(self._expiry)))

    def _clear(self, page: str) -> None:
        self._expiry.pop(page).cancel()
        _store().remove_session_files(page)


def _sizes(page: str) -> list[int]:
    return [len(file.data) for file in _store().file_storage.get(page, {}).copy().values()]


def _store() -> MemoryUploadedFileManager:
    store = Runtime.instance().uploaded_file_mgr
    assert isinstance(store, MemoryUploadedFileManager)
    return store


def _page() -> str:
    context = get_script_run_ctx()
    assert context
    return context.session_id
