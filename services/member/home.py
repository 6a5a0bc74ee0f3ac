"""The folder that holds all of a member but its photos: key, settings, ledger, models."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeVar

import httpx
from pydantic import Field

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.federation.charter import Charter
from secure_fl.federation.identity import Identity
from secure_fl.federation.policy import Policy
from secure_fl.federation.selection import HOLDOUT_KEY
from secure_fl.photos.names import printable
from secure_fl.photos.photo import Photo
from secure_fl.photos.scan import NoPhotosError, scan
from secure_fl.progress import Progress, silent
from secure_fl.record import Digest, Record
from secure_fl.storage import FolderStore, write_durably
from services.calls import call
from services.codes import Address, Anchor, Code
from services.connection import connect, meet, read
from services.coordinator.views import Enrolment, Welcome
from services.following import fetch_published
from services.homes import default_home, read_identity, read_settings, sole_user, write_settings

SETTINGS, KEY = "member.json", "identity.key"

R = TypeVar("R", bound=Record)


class Profile(Record):
    name: str
    address: Address
    anchor: Anchor
    photos: Path
    labels: Path | None = None
    aliases: dict[str, str] = Field(default_factory=dict)  # from our names to the charter's


class Question(Record):
    """A plan that waits for this member's yes."""

    plan: Digest
    lines: tuple[str, ...]


class MemberHome:
    """Everything is read afresh, so a running member follows what commands change."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder or default_home("member")
        self.models = self.folder / "models"
        self.store = FolderStore(self.folder / "state")  # the protocol's; `member run` writes it
        if not (self.folder / SETTINGS).exists():
            raise SecureFLError(
                f"There is no member in {self.folder}. "
                "Run `secure-fl member join`, or name its folder with --home."
            )

    @classmethod
    def join(cls, folder: Path | None, code: Code, photos: Path, labels: Path | None) -> Self:
        """Register a new key. A member that joins again keeps its history and its ledger."""
        folder = folder or default_home("member")
        if not code.secret:
            raise SecureFLError("That code only follows a model. Ask for an invitation.")
        earlier = cls(folder).profile if (folder / SETTINGS).exists() else None
        anchor = meet(code)
        if earlier and earlier.anchor.key != anchor.key:
            raise SecureFLError(f"{folder} belongs to another federation. Name a new --home.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with sole_user(folder, "member run"):
            # Kept until the answer is safe, so that joining can be tried again.
            if not (joining := folder / "joining.key").exists():
                write_durably(joining, Identity.generate().secret)
            enrolment = Enrolment(secret=code.secret.hex(), key=read_identity(joining).public.hex())
            with connect(code.address, anchor) as http:
                answer = call(http, "POST", "/v1/enrolments", json=enrolment.model_dump())
            if (store := FolderStore(folder / "state")).get(HOLDOUT_KEY) is None:
                store[HOLDOUT_KEY] = secrets.token_bytes(32)
            profile = Profile(
                name=printable(read(Welcome, answer.content).name),
                address=code.address,
                anchor=anchor,
                photos=photos.resolve(),
                labels=labels and labels.resolve(),
                aliases=earlier.aliases if earlier else {},
            )
            write_settings(folder / SETTINGS, profile)
            joining.replace(folder / KEY)
        return cls(folder)

    @property
    def profile(self) -> Profile:
        return read_settings(self.folder / SETTINGS, Profile)

    @profile.setter
    def profile(self, profile: Profile) -> None:
        write_settings(self.folder / SETTINGS, profile)

    @property
    def identity(self) -> Identity:
        return read_identity(self.folder / KEY)

    @property
    def policy(self) -> Policy:
        return self.recall(Policy) or Policy()

    @property
    def question(self) -> Question | None:
        """The one that has had no yes."""
        asked = self.recall(Question)
        return asked if asked and asked.plan not in self.policy.approved else None

    def recall(self, kind: type[R]) -> R | None:
        """The one record of this kind: the approved `Charter`, the `Policy`, and so on."""
        path = self._path(kind)
        try:
            return kind.from_bytes(path.read_bytes())
        except FileNotFoundError:
            return None
        except FormatError as error:
            raise FormatError(f"{path}: {error} Restore it from a copy.") from error

    def keep(self, record: Record) -> None:
        write_durably(self._path(type(record)), record.to_bytes())

    def drop(self, kind: type[Record]) -> None:
        self._path(kind).unlink(missing_ok=True)

    def connect(self) -> httpx.Client:
        profile = self.profile
        return connect(profile.address, profile.anchor, self.identity)

    def fetch_published(self, folder: Path) -> Path | None:
        with self.connect() as http:
            return fetch_published(http, self.profile.anchor, folder)

    def offered_charter(self, http: httpx.Client) -> Charter:
        """The coordinator's latest edition, which counts for nothing until it is approved."""
        charter = Charter.from_bytes(call(http, "GET", "/v1/charter").content)
        if charter.coordinator_key.hex() != self.profile.anchor.key:
            raise SecureFLError("The charter names another coordinator. Tell the operator.")
        if self.identity.public not in charter.keys.values():
            raise SecureFLError(
                "The charter does not list this member yet. Ask the operator to issue it anew."
            )
        return charter

    def photos(self, notify: Callable[[str], None], progress: Progress = silent) -> list[Photo]:
        """In the charter's spelling, once there is one."""
        profile, charter = self.profile, self.recall(Charter)
        try:
            found = scan(
                profile.photos,
                labels=profile.labels,
                crops=charter.crops if charter else (),
                aliases=profile.aliases,
                progress=progress,
            )
        except NoPhotosError as error:  # refusing a private run would tell no photo from one
            notify(str(error))
            return []
        for remark in found.remarks():
            notify(remark)
        return found.photos

    def _path(self, kind: type[Record]) -> Path:
        return self.folder / kind.__name__.lower()
