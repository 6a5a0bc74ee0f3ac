import socket

import pytest

from secure_fl.errors import SecureFLError
from secure_fl.models.model import Model
from services.clinic.doctor import Doctor
from services.web import Server
from tests.services.clinic.kit import leaf, model_of
from tests.services.stack import cli, make_home


def serve(tmp_path, *options, port=0, status=2):
    common = ("--host", "127.0.0.1", "--port", port, "--home", tmp_path / "clinic")
    return cli("clinic", "serve", *common, *options, status=status).err


def test_mistakes_get_one_line(tmp_path):
    junk = tmp_path / "junk"
    junk.write_text("junk")
    assert "one of them" in serve(tmp_path, "--model", junk, "--follow", "code")
    assert "--certificate, --key" in serve(tmp_path, "--model", junk, "--key", junk)
    assert "not a URL" in serve(tmp_path, "--model", junk, "--address", "clinic.test")
    assert "code" in serve(tmp_path, "--follow", "junk")
    assert "member join" in serve(tmp_path, "--member", tmp_path / "nobody")
    assert "model" in serve(tmp_path, "--model", junk).splitlines()[-1]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in serve(tmp_path, "--model", junk, port=taken.getsockname()[1])


def test_a_clinic_says_when_it_starts_without_a_model(tmp_path, drawn, monkeypatch):
    monkeypatch.setattr(Server, "run", lambda *_: None)
    code, waiting = make_home(tmp_path / "home").code(), "Waiting for a published model"
    assert waiting in serve(tmp_path, "--follow", code, status=0)
    assert waiting not in serve(tmp_path, "--model", model_of(drawn), status=0)


def test_following_keeps_a_standalone_copy_and_survives_a_bad_model(tmp_path, drawn):
    light, bad, kept = tmp_path / "1", tmp_path / "2", tmp_path / "model.safetensors"
    light.write_bytes(Model.load(model_of(drawn)).to_bytes())
    bad.write_bytes(light.read_bytes()[:500])
    doctor = Doctor()
    assert not doctor.follow(lambda _: None, kept)
    assert doctor.follow(lambda _: light, kept)
    assert not doctor.follow(lambda _: light, kept)
    with pytest.raises(SecureFLError):
        doctor.follow(lambda _: bad, kept)
    assert doctor.examine([leaf(drawn, "rust").read_bytes()], None).label == "rust"
    assert Model.load(kept).frozen
