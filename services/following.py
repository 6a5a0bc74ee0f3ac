"""Signed models, and fetching them over a link that drops."""

import hashlib
from pathlib import Path
from typing import Self

import httpx
from pydantic import Field

from secure_fl.errors import FormatError
from secure_fl.federation.identity import Identity, verify
from secure_fl.record import Record
from secure_fl.storage import write_durably
from services.calls import Refused, call
from services.codes import Anchor, Code
from services.connection import CHUNK, MAX_MESSAGE, connect, meet, read


class Release(Record):
    model: int = Field(ge=1, lt=2**63)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")  # of the light model file
    size: int = Field(gt=0, le=MAX_MESSAGE)
    card: str


class SignedRelease(Record):
    unverified: Release
    signature: str = Field(pattern=r"^[0-9a-f]{128}$")

    @classmethod
    def sign(cls, release: Release, identity: Identity) -> Self:
        return cls(unverified=release, signature=identity.sign("model", release.to_bytes()).hex())

    def verified(self, anchor: Anchor) -> Release:
        key, signature = bytes.fromhex(anchor.key), bytes.fromhex(self.signature)
        verify(key, signature, "model", self.unverified.to_bytes())
        return self.unverified


def download(http: httpx.Client, release: Release, folder: Path) -> Path:
    """The release's file, named by its hash, with its card beside it. A cut loses one part."""
    file = folder / f"{release.sha256[:16]}.safetensors"
    if file.exists():
        return file
    write_durably(file.with_suffix(".md"), release.card.encode())
    with (partial := file.with_suffix(".part")).open("ab") as stream:
        while (start := stream.tell()) < release.size:
            span = {"Range": f"bytes={start}-{start + CHUNK - 1}"}
            part = call(http, "GET", f"/v1/models/{release.model}/file", headers=span).content
            if not stream.write(part):
                break
    data = partial.read_bytes()
    partial.unlink()
    if hashlib.sha256(data).hexdigest() != release.sha256:
        raise FormatError("The model that arrived is not the one that was signed. Try again.")
    write_durably(file, data)
    return file


def fetch_published(http: httpx.Client, anchor: Anchor, folder: Path) -> Path | None:
    """The verified file, for `Model.load`, or None while nothing is published."""
    answer = call(http, "GET", "/v1/published")
    if answer.status_code == httpx.codes.NO_CONTENT:
        return None
    return download(http, read(SignedRelease, answer.content).verified(anchor), folder)


class Follower:
    """Keeps up with the model that a coordinator shares with anyone."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._anchor: Anchor | None = None

    @classmethod
    def from_code(cls, code: str) -> Self:
        return cls(Code.parse(code))

    def fetch(self, folder: Path) -> Path | None:
        anchor = self._anchor = self._anchor or meet(self._code)
        with connect(self._code.address, anchor) as http:
            try:
                return fetch_published(http, anchor, folder)
            except Refused as error:
                if error.status != httpx.codes.UNAUTHORIZED:
                    raise
                reason = "The coordinator does not share its model now. Ask its operator."
                raise Refused(error.status, reason) from error
