"""Options made from the fields of records, so that every command has the same ones."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, get_args

import typer
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from secure_fl.errors import SecureFLError
from secure_fl.federation.order import Order
from services.cli.output import notes
from services.orders import OPTIONS, order_of, spelled, without_effect

Command = Callable[..., None]


def option(name: str, kind: Any, default: object, **settings: Any) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(**settings)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def declare(command: Command, options: Iterable[inspect.Parameter], in_place_of: str) -> Command:
    """Show Typer these options in place of one of the command's parameters."""
    own = inspect.signature(command).parameters.values()
    parameters = [*(each for each in own if each.name != in_place_of), *options]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def takes_order(command: Command) -> Command:
    """Give the command its `order` from an option for each field."""

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        command(order=_order({name: values.pop(name) for name in OPTIONS}), **values)

    return declare(wrapper, map(_training_option, OPTIONS, OPTIONS.values()), in_place_of="order")


def _training_option(name: str, field: FieldInfo) -> inspect.Parameter:
    kind: Any = field.annotation
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    if hasattr(kind, "__metadata__"):  # pydantic checks the limits; Typer needs the bare type
        kind = kind.__origin__
    panel = "Training" if name in Order.model_fields else "Recipes head and fine-tune"
    return option(
        name,
        kind,
        field.default,
        help=field.description,
        rich_help_panel=panel,
        case_sensitive=False,
    )


def _order(values: dict[str, Any]) -> Order:
    try:
        order = order_of(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = spelled(str(problem["loc"][0]))
        raise SecureFLError(f"Invalid value for '--{name}': {problem['msg']}.") from error
    idle = without_effect(values)
    if order.epsilon is not None:  # a private recipe refuses the others, and says why
        idle &= {"rounds", "blocks"}
    for name in sorted(idle):
        if values[name] != OPTIONS[name].default:
            notes.print(f"--{spelled(name)} makes no difference to this run: see --help.")
    return order
