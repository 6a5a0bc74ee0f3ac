"""The operator's side of the coordinator's API. Errors are `Refused` or `Unreachable`."""

from typing import TypeVar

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
        return Token(**call(http, "POST", "/v1/sessions", json=body).json()).token

    def runs(self) -> list[RunView]:
        """Newest first."""
        return self._call(list[RunView], "GET", "/runs")

    def run(self, run: int) -> RunView:
        return self._call(RunView, "GET", f"/runs/{run}")

    def sample(self, run: int) -> Sample | None:
        """None until the run has opened a sum."""
        found = call(self._http, "GET", f"/v1/runs/{run}/sample", headers=self._headers).json()
        return None if found is None else Sample(**found)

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

    def charters(self) -> list[CharterView]:
        """Newest first; empty until the first is issued."""
        return self._call(list[CharterView], "GET", "/charters")

    def issue_charter(self, amendment: Amendment | None = None) -> CharterView:
        return self._call(CharterView, "POST", "/charters", amendment or Amendment())

    def models(self) -> list[ModelView]:
        """Newest first."""
        return self._call(list[ModelView], "GET", "/models")

    def model_file(self, model: int) -> bytes:
        """For `Model.from_bytes`."""
        return call(self._http, "GET", f"/v1/models/{model}/file", headers=self._headers).content

    def publish(self, model: int) -> ModelView:
        return self._call(ModelView, "POST", f"/models/{model}/publish")

    def roll_back(self) -> ModelView:
        """Publish again the model that the published one replaced."""
        return self._call(ModelView, "POST", "/models/roll-back")

    def audit(self) -> list[Event]:
        """Oldest first."""
        return self._call(list[Event], "GET", "/audit")

    def _call(self, shape: type[T], method: str, path: str, body: Record | None = None) -> T:
        fields = body and body.model_dump(mode="json")
        response = call(self._http, method, f"/v1{path}", json=fields, headers=self._headers)
        return read(shape, response.content)
