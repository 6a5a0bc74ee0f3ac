"""`secure-fl coordinator`: setting up, serving and looking after a federation."""

from pathlib import Path
from typing import Annotated

import typer

from secure_fl.errors import SecureFLError
from secure_fl.models.pinned import DEFAULT_BACKBONE
from services.cli import coordinator_members, coordinator_models, coordinator_runs
from services.cli.coordinator_options import (
    Backbones,
    Colluders,
    CropsFrom,
    CropTexts,
    Healthy,
    Home,
    open_home,
    read_crops,
)
from services.cli.output import AsJson, print_json, results

app = typer.Typer(help="Run a federation from one small server.", no_args_is_help=True)
app.add_typer(coordinator_members.app)
app.add_typer(coordinator_runs.app)
app.add_typer(coordinator_models.app, name="models")


def _pem(what: str) -> object:
    return typer.Option(exists=True, dir_okay=False, resolve_path=True, help=f"{what}, as PEM.")


@app.command()
def init(
    address: Annotated[str, typer.Option(help="HOST or HOST:PORT, as members will reach it.")],
    name: Annotated[str, typer.Option(help="The federation's name.")] = "our federation",
    crop: CropTexts = None,
    crops_from: CropsFrom = None,
    healthy: Healthy = None,
    backbone: Backbones = None,
    colluders: Colluders = None,
    certificate: Annotated[Path | None, _pem("Your own certificate chain")] = None,
    key: Annotated[Path | None, _pem("That certificate's private key")] = None,
    home: Home = None,
) -> None:
    """Make the keys, a certificate, and the terms of the charter."""
    from services.codes import address_of
    from services.coordinator.home import CoordinatorHome, Setup
    from services.coordinator.terms import Terms, checked_name, pinned

    if bool(certificate) != bool(key):
        raise SecureFLError("Give --certificate and --key together, or neither.")
    address, name = address_of(address), checked_name(name)
    if not (crops := read_crops(crop, crops_from, healthy, ())):
        raise SecureFLError("Name the classes: --crop beans=healthy,rust, or --crops-from PHOTOS.")
    backbones = pinned(backbone or [DEFAULT_BACKBONE])
    setup = Setup(
        name=name,
        address=address,
        terms=Terms(crops=crops, backbones=backbones, colluders=colluders or 1),
        certificate=(certificate, key) if certificate and key else None,
    )
    made = CoordinatorHome.create(home, setup)
    results.print(
        f"The coordinator of {name} is set up in {made.folder}, for {address}.\nNext, run "
        "`secure-fl coordinator serve`, and `secure-fl coordinator invite NAME` for each member."
    )


@app.command()
def serve(
    host: Annotated[
        str | None,
        typer.Option(
            help="Where to listen: on every interface, or on loopback for a loopback address."
        ),
    ] = None,
    port: Annotated[int | None, typer.Option(help="The address's port unless set.")] = None,
    home: Home = None,
) -> None:
    """Serve the members, the API and the dashboard on one HTTPS port."""
    import logging

    from services.coordinator.server import coordinator_server, interface_for
    from services.pages import mount_dashboard
    from services.web import listen

    logging.basicConfig(format="%(asctime)s  %(message)s", datefmt="%b %d %H:%M:%S")
    logging.getLogger("services").setLevel(logging.INFO)
    coordinator = open_home(home)
    address = coordinator.setup.address
    usual_host, usual_port = interface_for(address)
    listener = listen(host or usual_host, port or usual_port)
    with coordinator_server(coordinator, listener, mount_dashboard) as server:
        results.print(
            f"Serving at {address}. The dashboard there asks for the password that "
            "`secure-fl coordinator password` shows."
        )
        server.run([listener])


@app.command()
def password(
    new: Annotated[bool, typer.Option("--new", help="Replace it, and sign everyone out.")] = False,
    home: Home = None,
) -> None:
    """Show the operator's password, for the dashboard and the API."""
    coordinator = open_home(home)
    if new:
        coordinator.new_password()
    results.print(coordinator.password)


@app.command()
def audit(home: Home = None, as_json: AsJson = False) -> None:
    """Show who joined, what ran and what was published."""
    events = open_home(home).audit()
    if as_json:
        print_json([event.model_dump(mode="json") for event in events])
        return
    for event in events:  # Rich would take a second over a long log
        print(f"{event.time:%Y-%m-%d %H:%M:%S} UTC  {event.action:<13}  {event.detail}")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The ZIP file to write.")], home: Home = None
) -> None:
    """Save the keys, records and models. The server may keep running."""
    from services.coordinator.backup import back_up

    back_up(open_home(home), file)
    results.print(f"Wrote {file}. It holds the secret keys: keep it as safe as the server.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="A backup.")], home: Home = None) -> None:
    """Unpack a backup into an empty home. Members carry on as they were."""
    from services.coordinator import backup

    results.print(
        f"Restored to {backup.restore(file, home).folder}, with a new password and no open "
        "invitation.\nWhat happened after the backup is forgotten. If you have revoked or re-keyed "
        "a member since, do it again before you serve: see `secure-fl coordinator members`."
    )
