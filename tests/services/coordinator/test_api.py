import re
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPSConnection

import httpx
import pytest
from cryptography.fernet import Fernet
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES

from secure_fl.federation.identity import Identity
from services.calls import Refused, call
from services.codes import Anchor
from services.connection import MemberAuth, connect
from services.coordinator import api
from services.coordinator.api import MAX_BODY, create_app
from services.coordinator.client import Operator
from services.coordinator.views import InvitationRequest, RunOrder
from services.member.link import Link
from tests.services.stack import add_model, scored, seat, until

OPEN = {"/v1/health", "/v1/anchor", "/v1/enrolments", "/v1/sessions"}
FOR_MEMBERS = {
    "/v1/charter",
    "/v1/fleet/1",
    "/v1/published",
    "/v1/models/1/release",
    "/v1/models/1/file",
}
FLEET = {"send-node-heartbeat", "pull-messages", "pull-object", "push-messages", "push-object"}


def test_every_route_turns_away_those_it_is_not_for(stack):
    member = stack.member("a")
    paths = create_app(stack.service).openapi()["paths"]
    routes = [(verb, re.sub(r"{\w+}", "1", path)) for path in paths for verb in paths[path]]
    assert len(routes) > 20
    for verb, path in routes:
        assert (stack.stranger.request(verb, path).status_code == 401) == (path not in OPEN), path
        allowed = path in OPEN | FOR_MEMBERS
        assert (member.request(verb, path).status_code == 401) != allowed, path


def test_flowers_other_routes_are_out_of_reach_by_any_spelling(stack):
    member = stack.member("a")
    call(member, "POST", "/v1/fleet/send-node-heartbeat")
    others = {path for _, path in PROTOBUF_REQUEST_TYPES} - {f"/v1/fleet/{name}" for name in FLEET}
    assert {"/v1/control/start-run", "/v1/fleet/get-fab"} <= others
    assert any(path.startswith("/v1/runtime/") for path in others)
    spellings = set(others)
    for tail in ("control/start-run", "runtime/push-messages", "fleet/get-fab"):
        for step in ("../", "%2e%2e/", "..%2f", "%252e%252e%252f", "..;/", "..\\", "./../", "/../"):
            spellings |= {f"/v1/fleet/{step}{tail}", f"/v1/fleet/pull-messages/{step}{step}{tail}"}
        spellings |= {f"//v1/{tail}", f"/V1/{tail.upper()}", f"/v1/fleet%2f..%2f{tail}"}
        spellings.add(f"{stack.address}/v1/{tail}")
    # httpx would tidy the paths before sending them.
    context = ssl.create_default_context(cadata=stack.home.anchor.root)
    raw = HTTPSConnection(stack.address.removeprefix("https://"), context=context)
    for path in spellings:
        raw.request("POST", path, headers={"Authorization": member.auth._proof})
        response = raw.getresponse()
        assert (response.status, response.read()) == (404, b'{"detail":"Not Found"}'), path


def test_an_invitation_works_once_and_only_in_time(stack):
    identity, code = Identity.generate(), stack.operator.invite("Ana's  Farm").code
    assert stack.enrol(code, identity) == stack.enrol(code, identity) == "Ana's Farm"
    with pytest.raises(Refused, match="has been used"):
        stack.enrol(code, Identity.generate())
    with pytest.raises(Refused, match="already joined"):
        stack.operator.invite("ana's farm")
    with pytest.raises(Refused, match="another member's"):
        stack.enrol(stack.operator.invite("b").code, identity)

    expired = stack.service.membership.invite(InvitationRequest(name="c", days=1e-9)).code
    with pytest.raises(Refused, match="expired"):
        stack.enrol(expired, Identity.generate())
    withdrawn = stack.operator.invite("d").code
    stack.operator.revoke("d")
    for code in (withdrawn, stack.home.code(b"made up")):
        with pytest.raises(Refused, match="unknown or was withdrawn"):
            stack.enrol(code, Identity.generate())


def test_strangers_and_revoked_or_replaced_keys_are_refused(stack):
    def beat(http):
        call(http, "POST", "/v1/fleet/send-node-heartbeat")

    revoked, replaced = stack.member("a"), stack.member("b")
    beat(revoked), beat(replaced)
    stack.operator.revoke("a")
    identity = Identity.generate()
    stack.enrol(stack.operator.invite("b", rekey=True).code, identity)
    beat(connect(stack.address, stack.home.anchor, identity))
    stranger = connect(stack.address, stack.home.anchor, Identity.generate())
    for http, why in ((revoked, "revoked"), (replaced, "replaced"), (stranger, "not enrolled")):
        with pytest.raises(Refused, match=why):
            beat(http)

    forger = Identity.generate()
    forger.public = identity.public
    elsewhere = Anchor(key="0" * 64, root=None)  # a proof that another coordinator was given
    for auth in (MemberAuth(forger, stack.home.anchor), MemberAuth(identity, elsewhere)):
        stranger.auth = auth
        with pytest.raises(Refused, match="members only"):
            beat(stranger)
    actions = [event.action for event in stack.operator.audit()]
    assert actions[-3:] == ["revoked", "re-keyed", "joined"]


def test_a_session_ends_with_time_or_with_the_password(stack):
    for wrong in ("", "guess", "é" * 32):
        with pytest.raises(Refused, match="Wrong password"):
            Operator.sign_in(stack.stranger, wrong)
    session = Operator(stack.stranger, Operator.sign_in(stack.stranger, stack.home.password))
    assert session.runs() == []
    old = Fernet.encrypt_at_time(stack.service.access._tokens(), b"", int(time.time()) - 13 * 3600)
    with pytest.raises(Refused, match="Sign in"):
        Operator(stack.stranger, old.decode()).runs()
    stack.home.new_password()
    for operator in (session, stack.operator):
        with pytest.raises(Refused, match="Sign in"):
            operator.runs()


def test_oversized_and_malformed_requests_get_one_line(stack):
    def answer(**options):
        headers = {"Content-Type": "application/json"}
        response = stack.stranger.post("/v1/enrolments", headers=headers, **options)
        return response.status_code, response.json()["detail"]

    too_large = (413, "The request is over the limit of 1,048,576 bytes.")
    assert answer(content=bytes(MAX_BODY + 1)) == too_large
    assert answer(content=iter([bytes(MAX_BODY), b"and more"])) == too_large
    for body in (b"", b"{", b"\xff", b"[" * 100_000, b'{"secret": "", "key": "short"}'):
        status, detail = answer(content=body)
        assert status in (400, 422) and len(detail) < 300
    with suppress(httpx.TransportError):  # the refusal may come as a closed connection
        assert stack.stranger.get("/v1/health", headers={"X": "x" * 2**21}).status_code == 400
    for run in (0, 5, 10**30):
        with pytest.raises(Refused, match="There is no run"):
            stack.operator.run(run)


def test_a_run_needs_a_charter_and_says_whom_it_waits_for(stack):
    operator = stack.operator
    with pytest.raises(Refused, match="no charter"):
        operator.train(RunOrder())
    with pytest.raises(Refused, match="needs 3 members, and 0 have joined"):
        operator.issue_charter()
    seat(stack.home, "abcd")
    assert operator.issue_charter().edition == 1
    for order, complaint in (
        (RunOrder(backbone="vgg16"), "The charter allows mobilenetv3-large"),
        (RunOrder(backbone="vgg16"), "charter --backbone mobilenetv3-large --backbone vgg16"),
        (RunOrder(members=("a", "b", "z")), "'z' has no seat"),
        (RunOrder(members=("a", "b", "B")), "needs 3 members, and this has 2"),
    ):
        with pytest.raises(Refused, match=complaint):
            operator.train(order)

    run = operator.train(RunOrder()).id
    operator.revoke("d")
    waiting = dict.fromkeys("abc", "it is offline") | {"d": "its key has been revoked"}
    until(lambda: operator.run(run).waiting == waiting)
    for refused in (operator.issue_charter, lambda: operator.train(RunOrder())):
        with pytest.raises(Refused, match="under way"):
            refused()
    operator.proceed(run)
    until(lambda: "A sum needs 3 members" in operator.run(run).activity)

    assert operator.cancel(run).state == "cancelled"
    until(lambda: not any((stack.home.folder / "runs").iterdir()))
    assert len(stack.service.link.objects) == 0
    with pytest.raises(Refused, match="is over"):
        operator.cancel(run)
    assert operator.issue_charter().members == ("a", "b", "c")


def test_lists_give_the_newest_first_and_no_more_than_is_asked(stack):
    operator = stack.operator
    assert (operator.published(), operator.runs(limit=1)) == (None, [])
    for names, right in (("abc", 9), ("d", 8)):
        seat(stack.home, names)
        add_model(stack.home, scored(right, 0.9))
    assert (operator.published(), operator.sample(1)) == (1, None)
    for listing, field in (
        (operator.runs, "id"),
        (operator.models, "id"),
        (operator.charters, "edition"),
    ):
        assert [getattr(each, field) for each in listing()] == [2, 1]
        assert listing(limit=1) == listing()[:1]
        with pytest.raises(Refused, match="limit"):
            listing(limit=10**30)


def test_news_that_comes_while_a_pull_reads_the_bulletin_is_not_missed(stack, monkeypatch):
    monkeypatch.setattr(api, "POLL_SECONDS", 3600)
    link, bulletin = Link(stack.member("a")), stack.service.bulletin
    link.receive()

    def overtaken():
        read = bulletin()
        stack.on_loop(stack.service.link.wake)
        return read

    monkeypatch.setattr(stack.service, "bulletin", overtaken)
    assert link.receive() is None


def test_a_pull_that_waits_while_its_key_is_revoked_gets_nothing(stack):
    link, server = Link(stack.member("a")), stack.service.link
    link.receive()
    earlier = server._polls["a"]
    with ThreadPoolExecutor(1) as pool:
        pull = pool.submit(link.receive)
        until(lambda: server._polls["a"] is not earlier)
        stack.operator.revoke("a")
        stack.on_loop(server.post, {"a": b"a request"})
        with pytest.raises(Refused, match="revoked"):
            pull.result()
