"""The coordinator's commands for runs. They talk to the running server."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from secure_fl.errors import SecureFLError
from secure_fl.federation.order import Order
from services.cli.coordinator_options import Home, open_home
from services.cli.options import takes_order
from services.cli.output import AsJson, notes, print_json, results

if TYPE_CHECKING:
    from services.coordinator.client import Operator
    from services.coordinator.views import RunView

app = typer.Typer()


@app.command()
@takes_order
def train(
    order: Order,
    member: Annotated[
        list[str] | None, typer.Option(help="Once for each member to invite, if not all.")
    ] = None,
    grace: Annotated[
        float | None,
        typer.Option(help="Seconds before the run leaves a silent member behind; 900 unless set."),
    ] = None,
    wait: Annotated[bool, typer.Option(help="Follow the run to its end.")] = True,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Start a run. It goes on at the server if this command is stopped."""
    from services.coordinator.views import RunOrder
    from services.homes import amended

    operator = open_home(home).operator()
    run = operator.train(amended(RunOrder(**dict(order)), members=member, grace=grace))
    if wait:
        run = _follow(operator, run)
    if run.state in ("failed", "cancelled"):
        raise SecureFLError(f"Run {run.id} made no model. {run.activity}")
    if as_json:
        print_json(run.model_dump(mode="json"))
        return
    results.print("\n".join(_lines(run)))
    if run.model:
        [model] = operator.models(limit=1)
        results.print(f"Model {model.id}. {model.verdict}")


@app.command()
def status(
    run: Annotated[int | None, typer.Argument(help="The latest unless given.")] = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Show how a run stands: its step, whom it waits for and why, and its results."""
    from services.coordinator.catalogue import Catalogue
    from services.coordinator.runs import Runs
    from services.homes import in_use

    coordinator = open_home(home)
    serving = in_use(coordinator.folder)
    runs = Runs(coordinator)
    found = next(iter(runs.views(limit=1)), None) if run is None else runs.view(run)
    if found and found.state == "running" and serving:
        found = coordinator.operator().run(found.id)  # the server knows more than it has stored
    published = Catalogue(coordinator).published()
    if as_json:
        shown = found and found.model_dump(mode="json")
        print_json({"serving": serving, "run": shown, "published": published})
        return
    if not serving:
        results.print("The coordinator is not running. Run `secure-fl coordinator serve`.")
    results.print("\n".join(_lines(found)) if found else "There has been no run yet.")
    if found and found.model and found.model == published:
        results.print(f"Its model, {published}, is published.")
    elif found and found.model:
        results.print(
            f"Its model, {found.model}, is not published; model {published} is. "
            f"To change that, run `secure-fl coordinator models publish {found.model}`."
        )


@app.command()
def cancel(home: Home = None) -> None:
    """Stop the run that is under way."""
    operator = open_home(home).operator()
    results.print(f"Run {operator.cancel(_current(operator)).id} is cancelled.")


@app.command()
def proceed(home: Home = None) -> None:
    """Stop waiting for the members that the run waits for, if the rules allow it."""
    operator = open_home(home).operator()
    run = operator.proceed(_current(operator))
    results.print(f"Run {run.id} goes on if it can. See `secure-fl coordinator status`.")


def _current(operator: "Operator") -> int:
    for run in operator.runs(limit=1):
        if run.state == "running":
            return run.id
    raise SecureFLError("No run is under way.")


def _follow(operator: "Operator", run: "RunView") -> "RunView":
    from services.calls import Unreachable

    said = ""
    while run.state == "running":
        troubles = [line for line in _waits(run) if not line.endswith("it is working.")]
        if (news := " ".join([f"Run {run.id}. {run.doing}", *troubles])) != said:
            notes.print(said := news)
        time.sleep(0.25 if run.seconds < 60 else 2)
        with suppress(Unreachable):  # the run survives a restart of the server
            run = operator.run(run.id)
    return run


def _waits(run: "RunView") -> list[str]:
    return [f"Waiting for {name}: {why}." for name, why in run.waiting.items()]


def _lines(run: "RunView") -> list[str]:
    from secure_fl.federation.plan import Plan
    from services.wording import describe, size

    plan = Plan(settings=run.settings, aggregation=run.order.aggregation)
    lines = [f"Run {run.id} {run.standing}: {describe(plan)}."]
    if run.state != "finished":
        lines += [run.doing, *_waits(run)]
    lines.append(
        f"{len(run.members)} members have sent {size(run.bytes_received)} in {run.seconds:,.0f} s."
    )
    holdout = run.report.latest
    if holdout and holdout.photos:
        lines.append(
            f"Accuracy {holdout.accuracy:.1%}, macro F1 {holdout.macro_f1:.3f}, "
            f"on the members' {holdout.photos:,.0f} holdout photos."
        )
    return [*lines, *run.report.notes]
