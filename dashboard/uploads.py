"""Streamlit would hold any number of uploads for a page that never takes them."""

import re

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.runtime import Runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager

from services.clinic.schema import MAX_BODY

MAX_FILES = 100


class LimitUploads:
    """A page may hold as many bytes as one request for a diagnosis may carry."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = re.search(r"/_stcore/upload_file/([^/]+)/[^/]+$", scope.get("path", ""))
        if not upload or scope.get("method") != "PUT":
            return await self._app(scope, receive, send)
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            held = _held(upload[1])  # afresh, because a browser sends several at once
            if sum(held) + size > MAX_BODY or len(held) >= MAX_FILES:
                raise HTTPException(413, "This page holds too many photos. Send fewer at once.")
            return message

        return await self._app(scope, counted, send)


def _held(session: str) -> list[int]:
    manager = Runtime.instance().uploaded_file_mgr
    assert isinstance(manager, MemoryUploadedFileManager)
    return [len(file.data) for file in manager.file_storage.get(session, {}).copy().values()]
