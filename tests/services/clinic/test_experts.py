import re
from datetime import timedelta

import pytest
from sqlalchemy import update

from services.calls import Refused
from services.clinic import experts
from services.clinic.client import Expert
from services.clinic.server import clinic_api
from services.clinic.tables import VisitRow, now
from tests.services.stack import cli


def test_no_staff_route_answers_without_a_sign_in(clinic, visit, ask):
    key = ask().token
    routes = [
        (method, re.sub(r"{\w+}", "1", path))
        for path, methods in clinic_api(clinic).openapi()["paths"].items()
        for method in methods
        if path.startswith("/v1/experts/") and path != "/v1/experts/sessions"
    ]
    assert len(routes) >= 13
    for method, path in routes:
        for headers in ({}, {"Authorization": f"Bearer {key}"}):
            assert visit().request(method, path, headers=headers).status_code == 401, path


@pytest.mark.parametrize(
    ("address", "url", "allowed"),
    [
        ("127.0.0.1", "http://localhost", True),
        ("192.0.2.7", "https://clinic.test", True),
        ("192.0.2.7", "http://clinic.test", False),
        ("192.0.2.7", "http://localhost", False),
        ("127.0.0.1", "http://clinic.test", False),  # through a proxy on the clinic's computer
    ],
)
def test_no_password_or_token_is_taken_in_the_clear(visit, expert, password, address, url, allowed):
    http = visit(address, url)
    http.headers.update({"X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": "https"})
    for attempt in (
        lambda: Expert(http).sign_in("expert", password),
        Expert(http, expert.token).name,
    ):
        if allowed:
            assert attempt()
        else:
            with pytest.raises(Refused, match="plain HTTP"):
                attempt()


def test_wrong_passwords_are_refused_and_then_limited(visit, password):
    door = Expert(visit())
    for name, given in [("expert", ""), ("nobody", password), *[("expert", "wrong")] * 8]:
        with pytest.raises(Refused, match="wrong"):
            door.sign_in(name, given)
    with pytest.raises(Refused, match="Too many"):
        door.sign_in("expert", password)


@pytest.mark.parametrize(
    "end",
    [
        lambda session, token: experts.sign_out(session, token),
        lambda session, _: experts.add(session, "expert"),
        lambda session, _: experts.remove(session, "expert"),
        lambda session, _: session.execute(
            update(VisitRow).values(created=now() - timedelta(hours=13))
        ),
    ],
    ids=["signing out", "a new password", "removal", "time"],
)
def test_a_sign_in_ends_with(end, clinic, expert):
    assert expert.name() == "expert"
    with clinic.database.session() as session:
        end(session, expert.token)
    with pytest.raises(Refused, match="Sign in"):
        expert.queue()


def test_accounts_from_the_command_line(clinic, visit):
    home = ("--home", clinic.database.path.parent)
    password = cli("clinic", "add-expert", "agronomist", *home).out.strip()
    assert Expert(visit()).sign_in("agronomist", password)
    assert password.encode() not in clinic.database.path.read_bytes()
    assert cli("clinic", "experts", *home).out == "agronomist\n"
    cli("clinic", "remove-expert", "agronomist", *home)
    assert "No expert" in cli("clinic", "remove-expert", "agronomist", *home, status=2).err
    assert "no clinic" in cli("clinic", "experts", "--home", home[1] / "typo", status=2).err
    assert "one line" in cli("clinic", "add-expert", "a\nb", *home, status=2).err
