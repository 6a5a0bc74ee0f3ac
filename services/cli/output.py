"""Results go to standard output; progress and notes go to standard error."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from secure_fl.errors import SecureFLError
from secure_fl.photos.names import printable
from secure_fl.progress import Progress

# Names of files, classes and members are text, never markup.
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
notes = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Sheet = Annotated[Path | None, typer.Option(help="A CSV or XLSX sheet of labels for PHOTOS.")]


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


def print_lines(lines: Iterable[str]) -> None:
    """Past rich, which takes seconds over a long list."""
    print(*map(printable, lines), sep="\n", flush=True)


def prepare_out(folder: Path) -> None:
    """A folder that can't be written in should fail before the training, not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise SecureFLError(
            f"Can't write in the folder {folder} ({error.strerror}): name another with --out."
        ) from error


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each task that is reported."""
    from rich import progress as rich

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(elapsed_when_finished=True),
    )
    bars = rich.Progress(*columns, console=notes, redirect_stdout=False)
    tasks: dict[str, rich.TaskID] = {}

    def report(task: str, done: int, total: int) -> None:
        if task not in tasks:
            bars.start()
            tasks[task] = bars.add_task(task)
        elif done < bars.tasks[tasks[task]].completed:  # the next member, or the next step
            bars.reset(tasks[task])
        bars.update(tasks[task], completed=done, total=total)

    try:
        yield report
    finally:
        if tasks:
            bars.stop()
