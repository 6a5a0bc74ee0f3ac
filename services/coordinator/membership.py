"""Who belongs: invitations, keys, and the editions of the charter."""

import secrets
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import Charter, Seat
from secure_fl.photos import names
from secure_fl.record import digest
from services.calls import Refused
from services.coordinator.home import CoordinatorHome
from services.coordinator.tables import CharterRow, MemberRow, now, record, under_way
from services.coordinator.terms import checked_crops, checked_name, pinned
from services.coordinator.views import (
    Amendment,
    CharterView,
    Enrolment,
    InvitationRequest,
    InvitationView,
    MemberView,
)


class Membership:
    def __init__(self, home: CoordinatorHome) -> None:
        self._home = home
        self._session = home.database.session

    def invite(self, request: InvitationRequest) -> InvitationView:
        """A member has one invitation at a time, and a new one cancels its key."""
        name, secret = checked_name(request.name), secrets.token_bytes(16)
        with self._session() as session:
            row = _find(session, name) or MemberRow(name=name)
            if row.key and not row.revoked and not request.rekey:
                raise SecureFLError(
                    f"{row.name} has already joined. To replace its key, add --rekey."
                )
            record(session, "re-keyed" if row.key else "invited", row.name)
            row.key, row.revoked, row.invitation = None, False, _hash(secret.hex())
            row.expires = now() + timedelta(days=request.days)
            session.add(row)
        return InvitationView(name=row.name, code=self._home.code(secret), expires=row.expires)

    def enrol(self, enrolment: Enrolment) -> str:
        """The member's name. Asking again with the same key is harmless: answers get lost."""
        with self._session() as session:
            row = session.scalar(select(MemberRow).filter_by(invitation=_hash(enrolment.secret)))
            again = "Ask the operator for a new one."
            if not row or row.revoked:
                raise Refused(403, f"This invitation is unknown or was withdrawn. {again}")
            if row.key == enrolment.key:
                return row.name
            if row.key:
                raise Refused(403, f"This invitation has been used. {again}")
            if row.expires < now():
                raise Refused(403, f"This invitation expired on {row.expires:%d %B %Y}. {again}")
            if session.scalar(select(MemberRow).filter_by(key=enrolment.key)):
                raise Refused(403, "That key is another member's. Join from a new --home.")
            row.key = enrolment.key
            record(session, "joined", f"{row.name}, with key {row.key}")
            return row.name

    def revoke(self, name: str) -> MemberView:
        with self._session() as session:
            if not (row := _find(session, name)):
                raise Refused(
                    404, f"No member is called {name!r}. See `secure-fl coordinator members`."
                )
            if row.revoked:
                raise Refused(409, f"{row.name} is already revoked.")
            row.revoked = True
            record(session, "revoked", row.name)
            return MemberView(name=row.name, state="revoked", key=row.key)

    def expire_invitations(self) -> None:
        with self._session() as session:
            session.execute(
                update(MemberRow).where(MemberRow.expires > now()).values(expires=now())
            )

    def holder(self, key: str) -> str:
        """The member whose key this is."""
        with self._session() as session:
            row = session.scalar(select(MemberRow).filter_by(key=key))
        if not row or row.revoked:
            cause = "has been revoked" if row else "is not enrolled, or was replaced"
            raise Refused(403, f"This member's key {cause}. Ask the operator for an invitation.")
        return row.name

    def members(self) -> list[MemberView]:
        with self._session() as session:
            charter = latest_charter(session)
            rows = session.scalars(select(MemberRow).order_by(MemberRow.name)).all()
        seats = {(seat.name, seat.key.hex()) for seat in charter.members} if charter else set()

        def view(row: MemberRow) -> MemberView:
            if row.revoked or not row.key:
                state = "revoked" if row.revoked else "invited"
            else:
                state = "chartered" if (row.name, row.key) in seats else "joined"
            return MemberView(name=row.name, state=state, key=row.key)

        return list(map(view, rows))

    def seats(self) -> tuple[Seat, ...]:
        with self._session() as session:
            return seats(session)

    def charter(self) -> Charter | None:
        with self._session() as session:
            return latest_charter(session)

    def charters(self, limit: int | None = None) -> list[Charter]:
        with self._session() as session:
            return _charters(session, limit)

    def issue(self, amendment: Amendment) -> Charter:
        """Seat everyone who has joined. If nothing would change, the edition stays."""
        backbones = pinned(amendment.backbones or ())
        setup = self._home.setup
        with self._session() as session:
            last = latest_charter(session)
            terms = last or setup.terms
            charter = Charter(
                name=setup.name,
                edition=last.edition if last else 1,
                coordinator_key=self._home.identity.public,
                members=seats(session),
                crops=checked_crops(amendment.crops or terms.crops),
                backbones=backbones or terms.backbones,
                colluders=amendment.colluders or terms.colluders,
            )
            if len(charter.members) < charter.quorum:
                raise SecureFLError(
                    f"A charter needs {charter.quorum} members, and {len(charter.members)} have "
                    "joined. Invite more, and wait for them to join."
                )
            if charter == last:
                return charter
            check_idle(session)
            charter = charter.replace(edition=last.edition + 1 if last else 1)
            session.add(CharterRow(edition=charter.edition, charter=charter.to_bytes()))
            record(session, "charter", f"Edition {charter.edition}: {charter.fingerprint}")
            return charter


def latest_charter(session: Session) -> Charter | None:
    return next(iter(_charters(session, 1)), None)


def check_idle(session: Session) -> None:
    if run := under_way(session):
        raise Refused(409, f"Run {run.id} is under way. Let it end, or cancel it, first.")


def seats(session: Session) -> tuple[Seat, ...]:
    """The members that hold a good key today."""
    rows = session.scalars(select(MemberRow).filter_by(revoked=False).order_by(MemberRow.name))
    return tuple(Seat(name=row.name, key=bytes.fromhex(row.key)) for row in rows if row.key)


def view_of(charter: Charter) -> CharterView:
    return CharterView(
        edition=charter.edition,
        fingerprint=charter.fingerprint,
        members=tuple(charter.keys),
        crops=charter.crops,
        backbones=tuple(backbone.name for backbone in charter.backbones),
        colluders=charter.colluders,
    )


def _charters(session: Session, limit: int | None) -> list[Charter]:
    newest = select(CharterRow.charter).order_by(CharterRow.edition.desc()).limit(limit)
    return list(map(Charter.from_bytes, session.scalars(newest)))


def _find(session: Session, name: str) -> MemberRow | None:
    rows = session.scalars(select(MemberRow))
    return next((row for row in rows if names.key(row.name) == names.key(name)), None)


def _hash(secret: str) -> str:
    return digest("invitation", secret).hex()
