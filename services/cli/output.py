"""Results go to standard output; progress and notes go to standard error."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from rich.console import Console

from secure_fl.progress import Progress

# Names of files, classes and members are text, never markup.
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
notes = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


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
