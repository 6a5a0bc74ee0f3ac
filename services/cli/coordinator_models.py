"""`secure-fl coordinator models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from secure_fl.errors import SecureFLError
from services.cli.coordinator_options import Home, open_home
from services.cli.output import AsJson, print_json, results

if TYPE_CHECKING:
    from services.coordinator.catalogue import Catalogue

app = typer.Typer(help="List, publish, roll back, export and share models.")


def _catalogue(folder: Path | None) -> "Catalogue":
    from services.coordinator.catalogue import Catalogue

    return Catalogue(open_home(folder))


@app.callback(invoke_without_command=True)
def models(context: typer.Context, home: Home = None, as_json: AsJson = False) -> None:
    if not context.invoked_subcommand:
        list_models(home, as_json)
        return
    context.default_map = {context.invoked_subcommand: {"home": home, "as_json": as_json}}


@app.command("list")
def list_models(home: Home = None, as_json: AsJson = False) -> None:
    """List the models, newest first."""
    found = _catalogue(home).models()
    if as_json:
        print_json([model.model_dump(mode="json") for model in found])
        return
    for model in found:
        privacy = "" if model.epsilon is None else f", ε = {model.epsilon:g}"
        accuracy = "not scored" if model.accuracy is None else f"{model.accuracy:.1%}"
        results.print(
            f"{model.id:>3}  {'published' * model.published:<9}  {model.created:%Y-%m-%d}  "
            f"{accuracy:>6}  {model.recipe} on {model.backbone}{privacy}"
        )
    if not found:
        results.print("No models yet. Run `secure-fl coordinator train`.")


@app.command()
def publish(
    model: Annotated[int, typer.Argument(help="The model's number.")], home: Home = None
) -> None:
    """Make a model the one that clinics use."""
    results.print(f"Model {_catalogue(home).publish(model).id} is published.")


@app.command()
def rollback(home: Home = None) -> None:
    """Go back to the model that the published one replaced."""
    results.print(f"Model {_catalogue(home).roll_back().id} is published again.")


@app.command()
def export(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="As in model.safetensors.")],
    model: Annotated[int | None, typer.Option(help="The published one unless given.")] = None,
    home: Home = None,
) -> None:
    """Write a model as one file that needs nothing else, with its card beside it."""
    from secure_fl.models.model import Model
    from secure_fl.storage import write_durably
    from services.coordinator.catalogue import Catalogue

    coordinator = open_home(home)
    catalogue, card = Catalogue(coordinator), file.with_name(f"{file.name}.md")
    if (number := model if model is not None else catalogue.published()) is None:
        raise SecureFLError("There is no model yet. Run `secure-fl coordinator train`.")
    release = catalogue.release(number).unverified
    Model.load(coordinator.model_file(number)).save(file)
    write_durably(card, release.card.encode())
    results.print(f"Wrote model {number} to {file}, and its card to {card}.")


@app.command()
def share(
    stop: Annotated[bool, typer.Option("--stop", help="Keep it to members again.")] = False,
    home: Home = None,
) -> None:
    """Let anyone fetch the published model, and print the code for a clinic to follow."""
    coordinator = open_home(home)
    coordinator.share(not stop)
    results.print("Only members can fetch models now." if stop else coordinator.code())
