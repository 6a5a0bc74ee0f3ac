"""`secure-fl demo`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from services.cli.output import notes, progress_bars, results

app = typer.Typer()


@app.command()
def demo(
    photos: Annotated[
        Path | None,
        typer.Argument(help="A folder of <class>/ or <crop>/<class>/; bean leaves unless given."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port.")] = 8501,
) -> None:
    """Train a five-member federation on this machine, watch it, and try the model."""
    from services.demo import LOOPBACK
    from services.demo.photos import choose_photos
    from services.web import listen

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), listen(LOOPBACK, port) as listener:
        with progress_bars() as progress:
            chosen = choose_photos(photos, notes.print, progress)
        from services.demo.show import show  # slow to import, so the user hears from us first

        show(chosen, listener, results.print)
