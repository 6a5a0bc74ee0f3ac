"""The experts' accounts. Their passwords are made here, so none is weak or used elsewhere."""

import hmac
import ipaddress
from datetime import timedelta
from urllib.parse import urlsplit

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from secure_fl.errors import SecureFLError
from services.calls import Refused
from services.clinic.schema import MAX_NAME
from services.clinic.tables import ExpertRow, VisitRow, now
from services.clinic.tokens import hashed, new_token

VISIT = timedelta(hours=12)
IN_THE_CLEAR = (
    "Staff can't sign in over plain HTTP from another machine. Use the clinic's own computer at "
    "localhost, or serve the clinic with --certificate and --key."
)


def is_private(url: str, address: str) -> bool:
    """Whether a password that `address` sends to `url` would cross no network in the clear."""
    parts = urlsplit(url)
    # Behind a proxy on this computer everyone has a loopback address, but not a loopback URL.
    local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return parts.scheme == "https" or (local and ipaddress.ip_address(address).is_loopback)


def add(session: Session, name: str) -> str:
    """A new password. An expert who already has one loses it, and is signed out."""
    if not (0 < len(name) <= MAX_NAME and name.isprintable() and name == name.strip()):
        raise SecureFLError(f"An expert's name is 1 to {MAX_NAME} characters on one line.")
    password = new_token()
    session.merge(ExpertRow(name=name, password=hashed(password), visits=[]))
    return password


def remove(session: Session, name: str) -> None:
    expert = session.get(ExpertRow, name)
    if expert is None:
        raise SecureFLError(f"No expert is called {name!r}. See `secure-fl clinic experts`.")
    session.delete(expert)


def names(session: Session) -> list[str]:
    return list(session.scalars(select(ExpertRow.name).order_by(ExpertRow.name)))


def sign_in(session: Session, name: str, password: str) -> str:
    expert = session.get(ExpertRow, name)
    if not hmac.compare_digest(hashed(password.strip()), expert.password if expert else b""):
        raise Refused(401, "The name or the password is wrong.")
    session.execute(delete(VisitRow).where(VisitRow.created < now() - VISIT))
    token = new_token()
    session.add(VisitRow(token=hashed(token), expert=name))
    return token


def sign_out(session: Session, token: str) -> None:
    session.execute(delete(VisitRow).where(VisitRow.token == hashed(token)))


def signed_in(session: Session, token: str) -> str:
    """The name of the expert who holds this token."""
    visit = session.get(VisitRow, hashed(token))
    if visit is None or visit.created < now() - VISIT:
        raise Refused(401, "Sign in first.")
    return visit.expert
