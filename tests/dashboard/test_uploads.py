import asyncio

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import Response
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.uploaded_file_manager import UploadedFileRec

from dashboard import uploads


@pytest.fixture
def store(monkeypatch):
    made = MemoryUploadedFileManager("")
    monkeypatch.setattr(uploads, "_store", lambda: made)
    return made


async def upload(store, pages):
    """Each of these pages sends 100 bytes."""

    async def keep(scope, receive, send):
        *_, page, name = scope["path"].split("/")
        store.add_file(page, UploadedFileRec(name, "", "", await Request(scope, receive).body()))
        await Response()(scope, receive, send)

    transport = httpx.ASGITransport(uploads.LimitUploads(keep))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
        for number, page in enumerate(pages):
            await http.put(f"/_stcore/upload_file/{page}/{number}", content=bytes(100))


def test_the_page_that_has_been_idle_longest_makes_room(store, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BYTES", 400)
    asyncio.run(upload(store, "abcad"))
    assert set(store.file_storage) == {"a", "c", "d"}


def test_photos_expire_though_nobody_else_comes(store, monkeypatch):
    async def files_left():
        await upload(store, "a")
        before = len(store.file_storage)
        await asyncio.sleep(0.01)
        return before, len(store.file_storage)

    monkeypatch.setattr(uploads, "KEEP_SECONDS", 0)
    assert asyncio.run(files_left()) == (1, 0)
