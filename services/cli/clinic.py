"""`secure-fl clinic`: diagnosis for farmers, and a desk for experts."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from secure_fl.errors import SecureFLError
from services.cli.output import notes, results

if TYPE_CHECKING:
    from services.clinic.doctor import Fetch
    from services.database import Database

app = typer.Typer(help="Serve diagnoses to farmers, and their cases to experts.")

Home = Annotated[
    Path | None, typer.Option(help="The clinic's folder, if not the usual one.", file_okay=False)
]
Name = Annotated[str, typer.Argument(help="The expert's name, which farmers see.")]


def _folder(home: Path | None) -> Path:
    from services.homes import default_home

    return home or default_home("clinic")


def _existing(home: Path | None) -> "Database":
    from services.clinic.tables import FILE, open_database

    if not ((folder := _folder(home)) / FILE).exists():
        raise SecureFLError(f"There is no clinic in {folder}. Give the --home that it serves from.")
    return open_database(folder)


@app.command()
def serve(
    model: Annotated[
        Path | None, typer.Option(help="A model file to use.", exists=True, dir_okay=False)
    ] = None,
    follow: Annotated[
        str | None, typer.Option(help="The code from `secure-fl coordinator models share`.")
    ] = None,
    member: Annotated[
        Path | None, typer.Option(help="The folder of the member here, if not the usual one.")
    ] = None,
    photos: Annotated[
        Path | None,
        typer.Option(help="Where confirmed photos go, if not the member's.", file_okay=False),
    ] = None,
    host: Annotated[str, typer.Option(help="The interface to listen on.")] = "0.0.0.0",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")] = 8080,
    address: Annotated[str | None, typer.Option(help="The URL that farmers use.")] = None,
    certificate: Annotated[
        Path | None, typer.Option(help="Your own, in PEM, for HTTPS.", exists=True, dir_okay=False)
    ] = None,
    key: Annotated[
        Path | None, typer.Option(help="The certificate's key.", exists=True, dir_okay=False)
    ] = None,
    keep_days: Annotated[
        int, typer.Option(min=1, max=3650, help="Days of quiet after which a case is deleted.")
    ] = 90,
    home: Home = None,
) -> None:
    """Serve the clinic. It follows the model of this computer's member, unless given another."""
    import logging

    from services.web import Server, listen

    if model and follow:
        raise SecureFLError("--model and --follow each name a model: give one of them.")
    if (certificate or key) and not (certificate and key and address):
        raise SecureFLError("HTTPS needs --certificate, --key and the --address that it is for.")
    if address and not address.startswith(("http://", "https://")):
        raise SecureFLError(f"--address {address} is not a URL: start it with http:// or https://.")
    with listen(host, port) as listener:
        fetch, members_photos = _follower(follow, member) if member or not model else (None, None)
        notes.print("Starting the clinic…")

        from services.clinic.clinic import Clinic
        from services.clinic.doctor import Doctor
        from services.clinic.server import clinic_app

        logging.basicConfig(format="%(message)s")
        logging.getLogger("services.clinic").setLevel(logging.INFO)
        clinic = Clinic(_folder(home), Doctor(), keep_days, photos or members_photos)
        if model:
            clinic.doctor.load(model)
        elif clinic.model_copy.exists():
            with suppress(SecureFLError):  # if it is too old to use, the published one replaces it
                clinic.doctor.load(clinic.model_copy)
        tls = (certificate, key) if certificate and key else None
        server = Server(clinic_app(clinic, None if model else fetch), tls)
        _announce(_folder(home), host, listener.getsockname()[1], address, secure=bool(tls))
        notes.print(f"Photos confirmed for training go to {clinic.photos}")
        if not clinic.doctor.crops:
            notes.print("Waiting for a published model. Until then, farmers get no diagnosis.")
        server.run([listener])


def _follower(code: str | None, member: Path | None) -> "tuple[Fetch, Path | None]":
    """Where models come from, and the member's photo folder if new photos can join it."""
    from services.following import Follower
    from services.member.home import MemberHome

    if code and not member:
        return Follower.from_code(code).fetch, None
    try:
        home = MemberHome(member)
        profile = home.profile
    except SecureFLError as error:
        if member:
            raise
        raise SecureFLError(
            "The clinic needs a model: give --model FILE or --follow CODE, or first run "
            "`secure-fl member join` on this computer."
        ) from error
    by_folders = profile.photos.is_dir() and not profile.labels
    fetch = Follower.from_code(code).fetch if code else home.fetch_published
    return fetch, profile.photos if by_folders else None


def _announce(folder: Path, host: str, port: int, address: str | None, *, secure: bool) -> None:
    from secure_fl.storage import write_durably
    from services.clinic.address import local_hosts, qr_png, qr_text

    hosts = (local_hosts() or ["localhost"]) if host in ("0.0.0.0", "::") else [host]
    found = [
        f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}" for name in hosts
    ]
    first, *others = [address.rstrip("/")] if address else found
    write_durably(folder / "address.png", qr_png(first))
    notes.print(qr_text(first), style="black on bright_white")
    results.print(f"Farmers: {first}")
    if others:
        notes.print(f"On this computer's other networks: {', '.join(others)}")
    if secure:
        results.print(f"Experts: {first}/experts")
    else:
        results.print(f"Experts, on this computer: http://localhost:{port}/experts")
    notes.print(f"The QR code, to print: {folder / 'address.png'}")


@app.command()
def add_expert(name: Name, home: Home = None) -> None:
    """Make an expert's account, or a new password for one, and print the password."""
    from services.clinic import experts
    from services.clinic.tables import open_database

    with open_database(_folder(home)).session() as session:
        password = experts.add(session, name)
    notes.print(f"The password of {name}, which is shown only now:")
    results.print(password)


@app.command()
def remove_expert(name: Name, home: Home = None) -> None:
    """Close an expert's account, and sign them out."""
    from services.clinic import experts

    with _existing(home).session() as session:
        experts.remove(session, name)
    notes.print(f"{name} can no longer sign in.")


@app.command("experts")
def list_experts(home: Home = None) -> None:
    """List the experts."""
    from services.clinic import experts

    with _existing(home).session() as session:
        results.print("\n".join(experts.names(session)) or "None yet: see `clinic add-expert`.")
