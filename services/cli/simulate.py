"""`secure-fl simulate`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from secure_fl.federation.order import Order
from secure_fl.storage import write_durably
from services.cli.options import takes_order
from services.cli.output import (
    AsJson,
    Sheet,
    notes,
    prepare_out,
    print_json,
    progress_bars,
    results,
)
from services.orders import SPLIT_HELP

app = typer.Typer()


@app.command()
@takes_order
def simulate(
    order: Order,
    photos: Annotated[Path, typer.Argument(help="A folder or ZIP of <class>/ or <crop>/<class>/.")],
    out: Annotated[Path, typer.Option(help="The folder for the model and the report.")],
    test: Annotated[
        Path | None, typer.Option(help="Class folders to score on, in place of the holdout.")
    ] = None,
    labels: Sheet = None,
    members: Annotated[
        int | None, typer.Option(min=3, max=1000, help="How many share the photos; 5 unless set.")
    ] = None,
    split: Annotated[str, typer.Option(help=SPLIT_HELP)] = "iid",
    dropout: Annotated[
        float, typer.Option(min=0, max=1, help="The chance that a member drops out of a step.")
    ] = 0.0,
    as_json: AsJson = False,
) -> None:
    """Train a federation on this machine, through the real secure sum."""
    started = time.perf_counter()
    from services.experiment import gather, run

    with progress_bars() as progress:
        held = gather(photos, labels, test, members, split, order.seed, notes.print, progress)
        prepare_out(out)
        model, result = run(order, held, dropout, progress)
    path = out / "model.safetensors"
    model.save(path)
    result = result.replace(seconds=time.perf_counter() - started)
    write_durably(out / "report.json", result.model_dump_json(indent=2).encode())
    for note in result.report.notes:
        notes.print(note)
    if as_json:
        print_json({"model": str(path), **result.model_dump(exclude={"report"})})
        return
    if result.accuracy is None:
        results.print("No photo fell in the holdout, so there is no score: give --test.")
    else:
        results.print(
            f"Accuracy {result.accuracy:.1%}, macro F1 {result.macro_f1:.3f}, "
            f"on {'the test photos' if test else 'the holdout'}."
        )
    privacy = "" if result.epsilon is None else f", at ε = {result.epsilon:g}"
    results.print(
        f"{result.members} members sent at most {result.upload_bytes_per_member / 1e6:.2f} MB "
        f"each, in {result.seconds:.0f} s{privacy}.\nModel: {path}"
    )
