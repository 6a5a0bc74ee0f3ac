import httpx
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from secure_fl.errors import FormatError, SecureFLError
from services.calls import call
from services.codes import Anchor
from services.connection import IDLE_SECONDS, connect, read
from services.member.runner import HEARTBEAT_SECONDS
from services.parcel import POLL_SECONDS

ADDRESS, ANCHOR = "https://127.0.0.1:1", Anchor(key="0" * 64, root=None)


@given(st.sampled_from([200, 302, 400, 500]), st.binary() | st.text().map(str.encode))
@example(200, b"[" * 100_000)
@example(400, b"[" * 100_000)
@example(400, b'{"detail": "two\\nlines \\ud800"}')
def test_whatever_a_server_answers_gives_one_line(status, body):
    transport = httpx.MockTransport(lambda _: httpx.Response(status, content=body))
    with pytest.raises(SecureFLError) as error:
        read(Anchor, call(httpx.Client(transport=transport), "GET", ADDRESS).content)
    assert b"\n" not in str(error.value).encode()


@pytest.mark.parametrize("root", ["no certificate", "não"])
def test_a_damaged_pin_is_named(root):
    with pytest.raises(FormatError, match="damaged"):
        connect(ADDRESS, ANCHOR.replace(root=root))


@pytest.mark.parametrize("proxy", ["socks://me:secret@127.0.0.1:1", "127.0.0.1:port"])
def test_a_bad_proxy_setting_is_named_and_loopback_needs_none(proxy, monkeypatch):
    monkeypatch.setenv("all_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(SecureFLError, match="ALL_PROXY") as error:
        connect("https://fl.example.org", ANCHOR)  # this sends nothing
    assert "secret" not in str(error.value)
    assert not connect(ADDRESS, ANCHOR).trust_env


def test_a_connection_is_kept_from_one_heartbeat_to_the_next():
    assert connect(ADDRESS, ANCHOR)._transport._pool._keepalive_expiry == IDLE_SECONDS
    assert 2 * HEARTBEAT_SECONDS < IDLE_SECONDS < POLL_SECONDS
