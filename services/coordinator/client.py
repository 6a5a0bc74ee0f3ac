"""The operator's side of the coordinator's API. Errors are `Refused` or `Unreachable`."""

from typing import Any, TypeVar

import httpx

from secure_fl.record import Record
from services.calls import call
from services.connection import read
from services.coordinator.views import (
    Amendment,
    CharterView,
    Credentials,
    Event,
    InvitationRequest,
    InvitationView,
    MemberView,
    ModelView,
    Revocation,
    RunOrder,
    RunView,
    Sample,
    Token,
)
from services.following import SignedRelease

T = TypeVar("T")


class Operator:
    """Thread-safe. Every call needs the password, or a session's token, and gets 401 without."""

    def __init__(self, http: httpx.Client, token: str) -> None:
        self._http = http
        self._headers = {"Authorization": f"Bearer {token}"}

    @staticmethod
    def sign_in(http: httpx.Client, password: str) -> str:
        """A token that lasts twelve hours, or until the password is changed."""
        body = Credentials(password=password[:200]).model_dump()
        return read(Token, call(http, "POST", "/v1/sessions", json=body).content).token

    def runs(self, limit: int | None = None) -> list[RunView]:
        return self._newest(list[RunView], "/runs", limit)

    def run(self, run: int) -> RunView:
        return self._call(RunView, "GET", f"/runs/{run}")

    def sample(self, run: int) -> Sample | None:
        """None until the run has opened a sum."""
        answer = self._send("GET", f"/runs/{run}/sample")
        return None if answer == b"null" else read(Sample, answer)

    def train(self, order: RunOrder) -> RunView:
        return self._call(RunView, "POST", "/runs", order)

    def cancel(self, run: int) -> RunView:
        return self._call(RunView, "POST", f"/runs/{run}/cancel")

    def proceed(self, run: int) -> RunView:
        """Go on without the members that the run waits for, if the rules allow it."""
        return self._call(RunView, "POST", f"/runs/{run}/proceed")

    def members(self) -> list[MemberView]:
        return self._call(list[MemberView], "GET", "/members")

    def invite(self, name: str, *, rekey: bool = False) -> InvitationView:
        request = InvitationRequest(name=name, rekey=rekey)
        return self._call(InvitationView, "POST", "/invitations", request)

    def revoke(self, name: str) -> MemberView:
        return self._call(MemberView, "POST", "/revocations", Revocation(name=name))

    def charters(self, limit: int | None = None) -> list[CharterView]:
        return self._newest(list[CharterView], "/charters", limit)

    def issue_charter(self, amendment: Amendment | None = None) -> CharterView:
        return self._call(CharterView, "POST", "/charters", amendment or Amendment())

    def models(self, limit: int | None = None) -> list[ModelView]:
        return self._newest(list[ModelView], "/models", limit)

    def published(self) -> int | None:
        answer = self._send("GET", "/published")
        return read(SignedRelease, answer).unverified.model if answer else None

    def model_file(self, model: int) -> bytes:
        """For `Model.from_bytes`."""
        return self._send("GET", f"/models/{model}/file")

    def publish(self, model: int) -> ModelView:
        return self._call(ModelView, "POST", f"/models/{model}/publish")

    def roll_back(self) -> ModelView:
        """Publish again the model that the published one replaced."""
        return self._call(ModelView, "POST", "/models/roll-back")

    def audit(self) -> list[Event]:
        """Oldest first."""
        return self._call(list[Event], "GET", "/audit")

    def _call(self, shape: type[T], method: str, path: str, body: Record | None = None) -> T:
        return read(shape, self._send(method, path, json=body and body.model_dump(mode="json")))

    def _newest(self, shape: type[T], path: str, limit: int | None) -> T:
        """Newest first, and all of them unless there is a limit."""
        return read(shape, self._send("GET", path, params={"limit": limit} if limit else None))

    def _send(self, method: str, path: str, **options: Any) -> bytes:
        return call(self._http, method, f"/v1{path}", headers=self._headers, **options).content
