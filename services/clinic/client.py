"""Callers of the clinic's API. Errors are `Refused` or `Unreachable`."""

from dataclasses import dataclass
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter

from services.calls import call
from services.clinic.languages import Language
from services.clinic.schema import (
    About,
    Advice,
    Answer,
    Case,
    Consent,
    Opened,
    Post,
    Queued,
    Review,
    Signed,
    Status,
    Topic,
)

T = TypeVar("T")


@dataclass(frozen=True)
class _Caller:
    http: httpx.Client
    token: str = ""

    def _send(self, method: str, path: str, **options: Any) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return call(self.http, method, f"/v1{path}", headers=headers, **options).content

    def _read(self, shape: type[T], path: str, **query: Any) -> T:
        return TypeAdapter(shape).validate_json(self._send("GET", path, params=query))


def _files(photos: list[bytes]) -> list[tuple[str, tuple[str, bytes]]]:
    return [("photos", ("photo", photo)) for photo in photos]


class Farmer(_Caller):
    """Its token, where one is needed, is the key of a case."""

    def about(self) -> About:
        return self._read(About, "/about")

    def diagnose(self, photos: list[bytes], crop: str | None = None) -> Answer:
        sent = self._send("POST", "/diagnosis", files=_files(photos), data={"crop": crop})
        return Answer.model_validate_json(sent)

    def advice(self, crop: str, label: str, language: Language) -> Advice | None:
        query = {"crop": crop, "label": label, "language": language}
        found = self._send("GET", "/advice", params=query)
        return TypeAdapter[Advice | None](Advice | None).validate_json(found)

    def open_case(self, photos: list[bytes], **fields: str | bool | None) -> str:
        sent = self._send("POST", "/cases", files=_files(photos), data=fields)
        return Opened.model_validate_json(sent).key

    def case(self) -> Case:
        return self._read(Case, "/case")

    def reply(self, text: str) -> None:
        self._send("POST", "/case/messages", json={"text": text})

    def add_photos(self, photos: list[bytes]) -> None:
        self._send("POST", "/case/photos", files=_files(photos))

    def set_consent(self, consent: Consent) -> None:
        self._send("PUT", "/case/consent", json=consent.model_dump())

    def delete_case(self) -> None:
        self._send("DELETE", "/case")

    def board(self, page: int = 0) -> list[Topic]:
        return self._read(list[Topic], "/board", page=page)

    def post(self, topic: int, name: str, text: str) -> None:
        self._send("POST", f"/board/{topic}/posts", json={"name": name, "text": text})


class Expert(_Caller):
    """Its token comes from `sign_in`."""

    def sign_in(self, name: str, password: str) -> str:
        sent = self._send("POST", "/experts/sessions", json={"name": name, "password": password})
        return Signed.model_validate_json(sent).token

    def name(self) -> str:
        return self._read(str, "/experts/session")

    def sign_out(self) -> None:
        self._send("DELETE", "/experts/session")

    def queue(self, status: Status = "waiting", page: int = 0) -> list[Queued]:
        return self._read(list[Queued], "/experts/cases", status=status, page=page)

    def case(self, number: int) -> Case:
        return self._read(Case, f"/experts/cases/{number}")

    def delete_case(self, number: int) -> None:
        self._send("DELETE", f"/experts/cases/{number}")

    def review(self, number: int, review: Review) -> None:
        self._send("PUT", f"/experts/cases/{number}/label", json=review.model_dump())

    def reply(self, number: int, text: str) -> None:
        self._send("POST", f"/experts/cases/{number}/messages", json={"text": text})

    def ask_for_retake(self, number: int) -> None:
        self._send("POST", f"/experts/cases/{number}/retake")

    def publish(self, number: int, text: str) -> None:
        self._send("PUT", f"/experts/cases/{number}/topic", json={"text": text})

    def withdraw(self, number: int) -> None:
        self._send("DELETE", f"/experts/cases/{number}/topic")

    def posts(self, page: int = 0) -> list[Post]:
        return self._read(list[Post], "/experts/posts", page=page)

    def approve(self, post: int) -> None:
        self._send("POST", f"/experts/posts/{post}/approval")

    def remove(self, post: int) -> None:
        self._send("DELETE", f"/experts/posts/{post}")

    def write_advice(self, crop: str, label: str, language: Language, **text: str) -> None:
        query = {"crop": crop, "label": label, "language": language}
        self._send("PUT", "/experts/advice", params=query, json=text)
