"""The entry point. Commands import what is heavy only when they run."""

import sys

import typer

from secure_fl.errors import SecureFLError
from services.cli import clinic, coordinator, demo, member, models, photos, simulate
from services.cli.output import notes

app = typer.Typer(
    help="Train one crop-disease model across cooperatives without sharing a photo.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (demo, simulate, models):
    app.add_typer(commands.app)
app.add_typer(photos.app, name="photos")
app.add_typer(coordinator.app, name="coordinator")
app.add_typer(member.app, name="member")
app.add_typer(clinic.app, name="clinic")


def main() -> None:
    """A user's mistake gets one line and exit status 2."""
    import click

    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        problem = error.format_message()
    except SecureFLError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    notes.print(f"Error: {problem}")
    sys.exit(2)
