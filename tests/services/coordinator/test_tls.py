from datetime import timedelta

import pytest

from secure_fl.errors import SecureFLError
from services.calls import Unreachable, call
from services.codes import Code
from services.connection import connect, meet
from services.coordinator import tls
from tests.services.stack import make_home, new_stack


def health(stack, anchor=None):
    anchor = anchor or meet(Code.parse(stack.home.code()))
    return call(connect(stack.address, anchor), "GET", "/v1/health").json()


def test_only_the_pinned_authority_is_trusted(stack, tmp_path):
    assert health(stack) == {"status": "ok"}
    for anchor in (make_home(tmp_path / "other").anchor, stack.home.anchor.replace(root=None)):
        with pytest.raises(Unreachable, match="certificate is not the expected one"):
            health(stack, anchor)


@pytest.mark.parametrize("days_behind", [8, -1000])
def test_a_clock_that_is_far_off_is_named(tmp_path, monkeypatch, days_behind):
    monkeypatch.setattr(tls, "BACKDATED", tls.BACKDATED - timedelta(days=days_behind))
    with new_stack(tmp_path) as stack, pytest.raises(Unreachable, match="computer's clock"):
        health(stack)


def test_a_clock_that_is_a_day_behind_works(tmp_path, monkeypatch):
    monkeypatch.setattr(tls, "BACKDATED", tls.BACKDATED - timedelta(days=1))
    with new_stack(tmp_path) as stack:
        assert health(stack)


def test_the_operators_own_certificate_serves(tmp_path):
    (own := tmp_path / "own.pem").write_bytes(tls.make_server(tls.make_authority("x"), "x"))
    (other := tmp_path / "other.pem").write_bytes(tls.make_authority("x"))
    with pytest.raises(SecureFLError, match="matching pair"):
        make_home(tmp_path / "home", certificate=(own, other))
    with new_stack(tmp_path / "home", certificate=(own, own)) as stack:
        assert health(stack)
        assert stack.operator.runs() == []


def test_the_authority_vouches_for_no_other_host(tmp_path):
    forged = tls.make_server(tls.make_authority("fl.example.org"), "bank.example.org")
    (own := tmp_path / "own.pem").write_bytes(forged)
    with (
        new_stack(tmp_path / "home", certificate=(own, own)) as stack,
        pytest.raises(Unreachable, match="subtree"),
    ):
        health(stack)


def test_an_old_certificate_is_renewed_under_the_same_pin(tmp_path, monkeypatch):
    home = make_home(tmp_path)
    first, code = home.certificate()[0].read_bytes(), home.code()
    assert home.certificate()[0].read_bytes() == first
    monkeypatch.setattr(tls, "RENEW_AFTER", timedelta(0))
    assert home.certificate()[0].read_bytes() != first
    assert type(home)(tmp_path).code() == code
