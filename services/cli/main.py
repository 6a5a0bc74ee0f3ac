"""The entry point. A command's module is imported only when that command is called."""

import atexit
import gc
import importlib
import io
import sys

import click
import typer
from typer.core import TyperCommand, TyperGroup

from secure_fl.errors import SecureFLError
from secure_fl.photos.names import printable

COMMANDS = {
    "demo": ("demo", "Train five members on this machine, then open the dashboard."),
    "simulate": ("simulate", "Train a federation in one process, through the real secure sum."),
    "evaluate": ("models", "Score a model on labelled photos."),
    "diagnose": ("models", "Name the disease in photos."),
    "photos": ("photos", "Check a folder of photos before training."),
    "backbones": ("models", "List the pretrained networks."),
    "compare": ("compare", "Compare set-ups by accuracy, time and energy."),
    "coordinator": ("coordinator", "Set up and run a federation."),
    "member": ("member", "Take part in a federation as a cooperative."),
    "clinic": ("clinic", "Serve diagnoses and expert advice to farmers."),
}


class _Commands(TyperGroup):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if (name := args[0]) in COMMANDS:
            module, _ = COMMANDS[name]
            group = typer.main.get_group(importlib.import_module(f"services.cli.{module}").app)
            self.add_command(group.commands.get(name, group), name)
            if args == [name] and name not in group.commands:
                args = [name, "--help"]
        return super().resolve_command(ctx, args)


cli = _Commands(
    name="secure-fl",
    help="Train one crop-disease model across cooperatives without sharing a photo.",
    commands=[TyperCommand(name, help=summary) for name, (_, summary) in COMMANDS.items()],
    rich_markup_mode="rich",
)
click.version_option(package_name="secure-fl", message="%(prog)s %(version)s")(cli)


def main() -> None:
    """A user's mistake gets one line and exit status 2."""
    # Searching torch's objects for garbage, as they are imported and at exit, takes a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may be outside the console's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # Typer expands *.jpg and ~ for Windows' shells only when it reads the arguments itself.
    arguments = None if sys.argv[1:] else ["--help"]
    try:
        sys.exit(cli.main(arguments, "secure-fl", standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.UsageError as error:
        # Typer has suggested a command already, and click would suggest it again.
        said = error.message if isinstance(error, click.NoSuchCommand) else error.format_message()
        problem = f"{said} See `{error.ctx.command_path if error.ctx else cli.name} --help`."
    except SecureFLError as error:
        problem = str(error)
    except OSError as error:
        problem = str(error)
        if error.filename:
            problem = f"{error.filename}: {error.strerror}. Check the path and its permissions."
    click.echo(f"Error: {printable(problem)}", err=True)
    sys.exit(2)
