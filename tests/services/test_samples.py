"""The real hub client against a stand-in hub on loopback."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from secure_fl.photos.drawn import draw_leaves
from secure_fl.photos.scan import scan
from services import samples

PREFIX = f"/datasets/{samples.DATASET}/resolve/{samples.REVISION}/"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.body = self.server.files.get(self.path.removeprefix(PREFIX), b"")
        self.send_response(200 if self.body else 403)
        self.send_header("X-Repo-Commit", samples.REVISION)
        self.send_header("ETag", hashlib.sha256(self.body).hexdigest())
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.requests = {}, []
    for seed, part in enumerate(["train", "validation", "test"]):
        draw_leaves(tmp_path / part, 2, seed)
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for path in (tmp_path / part).rglob("*.jpg"):
                archive.write(path, path.relative_to(tmp_path))
            archive.writestr(f"{part}/healthy/stray.120tore", "not a photo")
        server.files[f"data/{part}.zip"] = data.getvalue()
    address = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(samples, "PATIENCE", 120)
    monkeypatch.setattr(samples, "DRAWN", {"train": 2, "test": 1})
    monkeypatch.setenv("SECURE_FL_CACHE", str(tmp_path / "cache"))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def counts(photos):
    return len(scan(photos.train).photos), len(scan(photos.test).photos)


def test_ibean_is_downloaded_once_and_credited(hub):
    said = []
    photos = samples.sample_photos(said.append)
    assert not photos.drawn
    assert counts(photos) == (12, 6)
    assert "Makerere" in said[-1]
    hub.requests.clear()
    assert samples.sample_photos(said.append) == photos
    assert hub.requests == []


def test_a_refusal_is_announced_after_one_request_and_is_not_final(hub):
    files, hub.files = hub.files, {}
    said = []
    photos = samples.sample_photos(said.append)
    assert photos.drawn
    assert counts(photos) == (6, 3)
    assert len(hub.requests) == len(said) == 1
    assert "drawn by code" in said[0] and "secure-fl demo PHOTOS" in said[0]
    hub.files = files
    assert not samples.sample_photos(said.append).drawn


def test_an_offline_machine_never_starts_a_download(hub):
    hub.shutdown()
    hub.server_close()
    said = []
    assert samples.sample_photos(said.append).drawn
    assert len(said) == 1


def test_a_damaged_download_leaves_no_half_set(hub):
    whole = hub.files["data/test.zip"]
    hub.files["data/test.zip"] = whole[:1000]
    assert samples.sample_photos(print).drawn
    hub.files["data/test.zip"] = whole
    assert counts(samples.sample_photos(print)) == (12, 6)
