"""`secure-fl compare`."""

import inspect
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from secure_fl.errors import SecureFLError
from secure_fl.photos.names import printable
from services.cli.options import Command, declare, option
from services.cli.output import (
    AsJson,
    Sheet,
    notes,
    prepare_out,
    print_json,
    print_lines,
    progress_bars,
)
from services.comparison import export, wording
from services.comparison.grid import AXES, shared_by, text_of, varying
from services.comparison.results import Comparison
from services.comparison.selectors import Preference, choose
from services.comparison.study import PRESETS, Method, Study, plan_study, read_fields
from services.experiment import FOLDERS, read
from services.orders import spelled

app = typer.Typer()

_GRID = "The grid: give several values with commas, as in --members 3,5,7"
_PANELS = {_GRID: AXES, "Method": Method.model_fields, "Selectors": Preference.model_fields}


def _option(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    """Values stay text, so that the options and a TOML file are checked by the same code."""
    kind: Any = list[str] if panel == _GRID else bool if field.annotation is bool else str
    kinds = (field.annotation, *get_args(field.annotation))
    choices = [choice for each in kinds if get_origin(each) is Literal for choice in get_args(each)]
    default = field.default if isinstance(field.default, tuple) else (field.default,)
    return option(
        name,
        kind | None,
        None,
        help=" ".join([field.description or "", *([f"({', '.join(choices)})"] * bool(choices))]),
        metavar=None if kind is bool else "X,…" if panel == _GRID else "X",
        show_default=field.default is not None and ",".join(map(text_of, default)),
        rich_help_panel=panel,
    )


def _with_options(command: Command) -> Command:
    made = [_option(*item, panel) for panel, fields in _PANELS.items() for item in fields.items()]
    return declare(command, made, in_place_of="options")


@app.command()
@_with_options
def compare(
    photos: Annotated[
        Path | None, typer.Argument(help="A folder or ZIP of <class>/ or <crop>/<class>/.")
    ] = None,
    out: Annotated[
        Path, typer.Option(help="The folder for the results, from which a run also resumes.")
    ] = Path("comparison"),
    grid: Annotated[Path | None, typer.Option(help="A TOML file of the options below.")] = None,
    preset: Annotated[
        str | None, typer.Option(help=f"A paper's experiment: {', '.join(PRESETS)}.")
    ] = None,
    test: Annotated[
        Path | None, typer.Option(help="Class folders to score every split on.")
    ] = None,
    labels: Sheet = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the set-ups.")] = False,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Then serve the trade-off page on this computer.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="That page's port; 0 is any.")] = 0,
    as_json: AsJson = False,
    **options: object,
) -> None:
    """Compare set-ups by accuracy, time and energy, beside pooled and lone training.

    Without PHOTOS, show the results in --out again, under other weights or limits.
    """
    given = {name: value for name, value in options.items() if value not in (None, [])}
    file = _grid_file(grid, preset)
    if dry_run:
        _list(_study(file, given), as_json)
        return
    if photos:
        comparison = _run(_study(file, given), photos, labels, test, out)
    elif file or test or labels or given.keys() - Preference.model_fields.keys():
        raise SecureFLError("Name the PHOTOS to run this grid on, or add --dry-run to list it.")
    else:
        comparison = Comparison.load(out)
        preference = read_fields(Preference, comparison.preference.model_dump() | given)
        comparison = comparison.replace(preference=preference)
    _show(comparison, as_json)
    if dashboard:
        _serve(comparison, port)
    elif comparison.failures:
        raise typer.Exit(1)


def _grid_file(grid: Path | None, preset: str | None) -> Path | None:
    if preset is None:
        return grid
    if grid:
        raise SecureFLError("Give --grid or --preset, not both; other options override either.")
    if preset.casefold() not in PRESETS:
        raise SecureFLError(f"There is no preset {preset!r}: choose from {', '.join(PRESETS)}.")
    return PRESETS[preset.casefold()]


def _study(file: Path | None, given: dict[str, object]) -> Study:
    study = plan_study(file, given)
    for name in study.idle:
        notes.print(f"--{spelled(name)} makes no difference to any set-up here, so it is ignored.")
    return study


def _list(study: Study, as_json: bool) -> None:
    trials = len(study.setups) * study.method.repeats
    if as_json:
        setups = [setup.model_dump() for setup in study.setups]
        settings = {
            "method": study.method.model_dump(),
            "preference": study.preference.model_dump(),
        }
        print_json({"setups": setups, "trials": trials, **settings})
        return
    axes = varying(study.federated)
    cells = [wording.option_cells(setup, axes) for setup in study.federated]
    _print_table([["#", *cells[0]], *([str(n), *c.values()] for n, c in enumerate(cells, 1))])
    print_lines([f"In every set-up: {shared_by(study.federated)}.", f"Trials to run: {trials:,}."])


def _run(study: Study, root: Path, labels: Path | None, test: Path | None, out: Path) -> Comparison:
    if any(out.resolve().is_relative_to(photos.resolve()) for photos in (root, test or root)):
        raise SecureFLError(f"The plots in {out} would be read as photos: name an --out elsewhere.")
    by_folder = any(setup.sharing.split == FOLDERS for setup in study.federated)
    with progress_bars() as progress:
        photos = read(root, labels, test, by_folder, notes.print, progress)
        prepare_out(out)
        from services.comparison.runner import Runner  # it loads torch

        comparison = Runner(study, photos, out, notes.print, progress).run()
    notes.print(f"In {out}: {', '.join(export.save(comparison, out))}")
    return comparison


def _show(comparison: Comparison, as_json: bool) -> None:
    for line in wording.failures(comparison):
        notes.print(printable(line))
    if as_json:
        chosen = choose([row.point for row in comparison.federated], comparison.preference)
        print_json(comparison.model_dump() | {"recommended": chosen._asdict()})
        return
    _print_table(wording.table(comparison))
    answers = (f"{ask}: {answer}" for ask, answer in wording.recommendations(comparison).items())
    print_lines(["", *answers, "", *wording.footnotes(comparison)])


def _print_table(lines: list[list[str]]) -> None:
    """Never wrapped or cut to the terminal's width, which would lose digits."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print_lines("  ".join(map(str.rjust, line, widths)) for line in lines)


def _serve(comparison: Comparison, port: int) -> None:
    from services.pages import Site, pages
    from services.web import Server, listen

    listener = listen("127.0.0.1", port)
    server = Server(pages(Site(comparison=comparison)))
    notes.print(f"The trade-off page, until Ctrl+C: http://127.0.0.1:{listener.getsockname()[1]}")
    server.run([listener])
