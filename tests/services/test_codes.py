import base64
import textwrap

import httpx
import msgpack
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from secure_fl.errors import FormatError, SecureFLError
from services.codes import PREFIX, Code, _check, address_of
from services.coordinator import tls
from services.coordinator.views import Enrolment

CODE = Code(address="fl.example.org", pin=bytes(range(20)), secret=bytes(range(16)))


@given(st.binary(min_size=20, max_size=20), st.binary(max_size=16), st.integers(1, 65535))
def test_a_code_survives_a_messenger(pin, secret, port):
    code = Code(address=f"fl.example.org:{port}", pin=pin, secret=secret)
    assert Code.parse(f' "{textwrap.fill(str(code).upper(), 30)}".\r\n') == code


@given(st.integers(0, len(str(CODE)) - 2))
def test_a_slip_is_caught(place):
    text = str(CODE)
    for slip in (text[:place], text[:place] + "ab"[text[place] == "a"] + text[place + 1 :]):
        with pytest.raises(FormatError, match="cut short or mistyped"):
            Code.parse(slip)


@given(st.text())
def test_other_text_is_no_code(text):
    with pytest.raises(FormatError):
        Code.parse("sfl1" + text)


VALUES = st.recursive(
    st.none() | st.integers(-1, 99) | st.floats() | st.text() | st.binary() | st.just("a.example"),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=200)
@given(st.binary() | (VALUES | st.tuples(VALUES, VALUES, VALUES)).map(msgpack.packb))
@example(b"\x91" * 5000)  # nested without end
@example(b"\xdd\xff\xff\xff\xff")  # claims four billion items
@example(msgpack.packb(("a.example", "text", b"")))
@example(msgpack.packb(("a.example", b"", bytes(33))))
@example(msgpack.packb(("a.example", bytes(10**6), b"")))
def test_anything_with_a_right_checksum_is_a_code_or_a_clean_error(body):
    try:
        code = Code.parse(PREFIX + base64.b32encode(body + _check(body)).decode())
    except SecureFLError as error:
        assert "\n" not in str(error) and len(str(error)) < 4000
    else:
        assert len(body) < 4000 and Enrolment(secret=code.secret.hex(), key="0" * 64)
        assert Code.parse(str(code)) == code


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("FL.example.org", "https://fl.example.org:8443"),
        ("https://fl.example.org/", "https://fl.example.org:443"),
        (" fl.example.org:443\n", "https://fl.example.org:443"),
        ("[::1]:9000", "https://[::1]:9000"),
        ("café.example:1", "https://xn--caf-dma.example:1"),
    ],
)
def test_addresses_are_completed(text, address):
    assert address_of(text) == address_of(address) == address


@pytest.mark.parametrize(
    "text",
    [
        *("", "http://a", "a/b", "a?b", "u@a", "a:x", "a:0", "a:70000", "a b", "a..b", "0.0.0.0"),
        *("192.168.1.300", "xn--a.example", "\udc80", "é" * 301),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_what_members_could_not_reach_is_refused(text):
    with pytest.raises(SecureFLError, match="HOST:PORT"):
        address_of(text)


PIECES = ["a", "é", "ß", "xn--", "0", "1", "999", ".", ":", "[", "]", "%", "/", "-", "https://"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=9).map("".join))
def test_any_address_that_is_taken_can_be_called_and_certified(text):
    try:
        address = address_of(text)
    except SecureFLError as error:
        assert "\n" not in str(error)
    else:
        assert address_of(address) == address
        assert tls.make_authority(httpx.Request("GET", address).url.raw_host.decode())
