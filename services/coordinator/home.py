"""The folder that holds all of a coordinator: settings, keys, database, models."""

import secrets
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from urllib.parse import urlsplit

import httpx
from sqlalchemy import select

from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import Name
from secure_fl.federation.identity import Identity
from secure_fl.record import Record
from secure_fl.storage import write_durably
from services.codes import Address, Anchor, Code
from services.coordinator import tls
from services.coordinator.client import Operator
from services.coordinator.tables import EventRow, record
from services.coordinator.terms import Terms
from services.coordinator.views import Event
from services.database import Database
from services.homes import default_home, in_use, read_identity, read_settings, write_settings

SETTINGS, DATABASE = "coordinator.json", "coordinator.db"


class Setup(Record):
    name: Name
    address: Address  # as members reach it
    terms: Terms  # of the first edition
    certificate: tuple[Path, Path] | None = None  # the operator's own chain and key
    shared: bool = False  # whether anyone may fetch the published model


class Serving(Record):
    url: str  # from this machine


class CoordinatorHome:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder or default_home("coordinator")
        self.keys = self.folder / "keys"
        if not (self.folder / SETTINGS).exists():
            raise SecureFLError(
                f"There is no coordinator in {self.folder}. "
                "Run `secure-fl coordinator init`, or name its folder with --home."
            )
        if not (self.folder / DATABASE).exists():  # a new one would number its models from 1 again
            raise SecureFLError(f"{self.folder / DATABASE} is missing. Restore a backup.")
        self.database = Database(self.folder / DATABASE, Path(__file__).parent / "migrations")

    @classmethod
    def create(cls, folder: Path | None, setup: Setup) -> Self:
        if setup.certificate:
            tls.check_pair(*setup.certificate)
        folder = folder or default_home("coordinator")
        with new_folder(folder) as draft:
            write_settings(draft / SETTINGS, setup)
            write_durably(draft / "keys/signing.key", Identity.generate().secret)
            if not setup.certificate:
                authority = tls.make_authority(_host(setup))
                write_durably(draft / "keys/authority.pem", authority)
                write_durably(draft / "root.pem", (tls.root_of(authority) or "").encode())
            write_durably(draft / DATABASE, b"")
            home = cls(draft)
            with closing(home.database):
                home.new_password()
                home.certificate()
        return cls(folder)

    @property
    def setup(self) -> Setup:
        return read_settings(self.folder / SETTINGS, Setup)

    @cached_property
    def identity(self) -> Identity:
        return read_identity(self.keys / "signing.key")

    @cached_property
    def anchor(self) -> Anchor:
        own = self.setup.certificate
        chain = own[0] if own else self.keys / "authority.pem"
        return Anchor(key=self.identity.public.hex(), root=tls.root_of(chain.read_bytes()))

    def check_keys(self) -> None:
        """Those in the home. The operator's own certificate is kept elsewhere."""
        read_identity(self.keys / "signing.key")
        if not self.setup.certificate:
            tls.check_pair(self.keys / "authority.pem", self.keys / "authority.pem")

    def code(self, secret: bytes = b"") -> str:
        return str(Code(address=self.setup.address, pin=self.anchor.pin, secret=secret))

    def certificate(self) -> tuple[Path, Path]:
        """The server's chain and key. One from the private authority is renewed when it is old."""
        if own := self.setup.certificate:
            return own
        file = self.keys / "server.pem"
        if not file.exists() or tls.due_for_renewal(file.read_bytes()):
            authority = (self.keys / "authority.pem").read_bytes()
            write_durably(file, tls.make_server(authority, _host(self.setup)))
        return file, file

    @property
    def password(self) -> str:
        password = (self.keys / "password").read_text().strip()
        if len(password) < 20:
            raise SecureFLError(
                "The password is too short. Run `secure-fl coordinator password --new`."
            )
        return password

    def new_password(self) -> None:
        with self.database.session() as session:
            record(session, "password", "A new operator password was made.")
            write_durably(self.keys / "password", secrets.token_hex(16).encode())

    def share(self, shared: bool) -> None:
        with self.database.session() as session:
            who = "Anyone" if shared else "Only members"
            record(session, "sharing", f"{who} may fetch the published model.")
            write_settings(self.folder / SETTINGS, self.setup.replace(shared=shared))

    def audit(self) -> list[Event]:
        with self.database.session() as session:
            columns = select(EventRow.time, EventRow.action, EventRow.detail)
            rows = session.execute(columns.order_by(EventRow.id)).all()
        return [Event(time=time, action=action, detail=detail) for time, action, detail in rows]

    def model_file(self, model: int) -> Path:
        return self.folder / "models" / f"{model}.safetensors"

    def announce(self, host: str, port: int) -> None:
        """Leave word for the commands of where the server listens."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = httpx.URL(scheme="https", host=host, port=port)
        write_settings(self.folder / "serving.json", Serving(url=str(url)))

    def operator(self) -> Operator:
        """A client of the server that runs in this home."""
        if not (serving := self.folder / "serving.json").exists() or not in_use(self.folder):
            raise SecureFLError(
                "The coordinator is not running. Run `secure-fl coordinator serve`."
            )
        # It is reached by a local name, so its own chain is trusted in place of a name check.
        own = self.setup.certificate
        context = ssl.create_default_context(cafile=own[0] if own else self.folder / "root.pem")
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.check_hostname = False
        url = read_settings(serving, Serving).url
        http = httpx.Client(base_url=url, verify=context, trust_env=False, timeout=600)
        return Operator(http, self.password)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Fill a private draft that then becomes `folder`, so nothing is overwritten or half made."""
    if folder.exists() and any(folder.iterdir()):
        raise SecureFLError(
            f"{folder} is not empty. Stop its server and move it aside, or name a new folder "
            "with --home."
        )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as draft:
        yield Path(draft)
        for entry in sorted(Path(draft).iterdir(), key=lambda entry: entry.name == SETTINGS):
            entry.rename(folder / entry.name)


def _host(setup: Setup) -> str:
    return urlsplit(setup.address).hostname or ""
