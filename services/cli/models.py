"""Commands that use a model, and the list of backbones."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from secure_fl.errors import SecureFLError
from services.cli.output import AsJson, Sheet, notes, print_json, progress_bars, results

if TYPE_CHECKING:
    from secure_fl.training.evaluate import Evaluation

app = typer.Typer()

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
REASONS = {
    "dark": "the photo is too dark",
    "blurred": "the photo is blurred",
    "unfamiliar": "it is unlike the leaves that the model knows",
    "unsure": "no class stands out",
}


@app.command()
def evaluate(
    model_file: ModelFile,
    photos: Annotated[Path, typer.Argument(help="A folder or ZIP of labelled photos.")],
    labels: Sheet = None,
    degradations: Annotated[
        bool, typer.Option("--degradations", help="Also test under five field conditions.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled photos."""
    from secure_fl.models.model import Model
    from secure_fl.photos.scan import scan

    model = Model.load(model_file)
    with progress_bars() as progress:
        found = scan(photos, labels=labels, crops=model.crops, progress=progress)
        for remark in found.remarks():
            notes.print(remark)
        from secure_fl.training import evaluate as scoring

        clean = scoring.evaluate(model, found.photos, progress)
        degraded = scoring.evaluate_degraded(model, found.photos, progress) if degradations else {}
    if not as_json:
        _print_evaluation(clean, degraded)
        return
    under = {
        name: {"accuracy": scores.metrics.accuracy, "answered": scores.answered}
        for name, scores in degraded.items()
    }
    print_json(clean.summary() | ({"degradations": under} if under else {}))


def _print_evaluation(clean: "Evaluation", degraded: dict[str, "Evaluation"]) -> None:
    metrics = clean.metrics
    results.print(
        f"{metrics.photos:.0f} photos: accuracy {metrics.accuracy:.1%}, "
        f"macro F1 {metrics.macro_f1:.1%}, calibration error {clean.calibration_error:.1%}"
    )
    reasons = "".join(f", {count} {reason}" for reason, count in clean.reasons.items())
    results.print(f"Answered {clean.answered:.1%} ({clean.answered_wrongly:.1%} wrongly){reasons}")
    by_class = zip(
        metrics.classes, metrics.confusion, metrics.precision, metrics.recall, strict=True
    )
    _print_table(
        ("Class", "Photos", "Precision", "Recall"),
        [(n, f"{sum(row):.0f}", f"{p:.1%}", f"{r:.1%}") for n, row, p, r in by_class if any(row)],
    )
    _print_table(
        ("Surest share", "Accuracy"),
        [(f"{share:.0%}", f"{right:.1%}") for share, right in clean.accuracy_by_share.items()],
    )
    if degraded:
        _print_table(
            ("Condition", "Accuracy", "Answered"),
            [(n, f"{e.metrics.accuracy:.1%}", f"{e.answered:.1%}") for n, e in degraded.items()],
        )


@app.command()
def diagnose(
    model_file: ModelFile,
    photos: Annotated[list[Path], typer.Argument(help="Photos, folders or ZIPs.")],
    crop: Annotated[str | None, typer.Option(help="The crop, if you know it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Name the disease in each photo, or say why not."""
    from secure_fl.models.model import Model
    from secure_fl.photos.find import find_photos
    from secure_fl.photos.names import printable, title
    from secure_fl.photos.photo import PhotoError

    model, found = Model.load(model_file), find_photos(*photos)
    for file in found.skipped:
        notes.print(f"Skipped {file.path}: {file.reason}.")
    if not found.photos:
        raise SecureFLError(f"There are no photos in {photos[0]}: check the path.")
    from secure_fl.models.diagnosis import Diagnoser, Diagnosis
    from secure_fl.models.parallel import side_by_side

    diagnoser, unusable = Diagnoser(model), 0
    diagnoser.crop_index(crop)

    def see(path: Path) -> Diagnosis | PhotoError:
        try:
            return diagnoser.diagnose(path, crop)
        except PhotoError as error:
            return error

    answers = side_by_side(see, found.photos, diagnoser.size)
    for path, answer in zip(found.photos, answers, strict=True):
        if isinstance(answer, PhotoError):
            if (unusable := unusable + 1) == len(found.photos):
                raise answer
            notes.print(f"Skipped {path}: {answer.reason}.")
            continue
        if as_json:
            print_json(
                {
                    "photo": str(path),
                    "crop": answer.crop,
                    "label": answer.label,
                    "confidence": answer.confidence,
                    "abstained": answer.abstained,
                    "reason": answer.reason,
                    "segments": [vars(segment) for segment in answer.segments],
                }
            )
        elif answer.reason:
            results.print(f"{printable(str(path))}: not sure, {REASONS[answer.reason]}")
        else:
            name = title(answer.crop, answer.likeliest)
            results.print(f"{printable(str(path))}: {name} ({min(answer.confidence, 0.99):.0%})")


@app.command()
def backbones(
    names: Annotated[
        list[str] | None, typer.Argument(help="Only these; any timm name will do.")
    ] = None,
    speed: Annotated[
        bool, typer.Option("--speed", help="Time each on this machine. Nothing is downloaded.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the backbones: size, input, licence and, on request, speed."""
    from secure_fl.models.backbones import BACKBONES, describe

    chosen = {name: describe(name) for name in names or BACKBONES}
    paces = _time(list(chosen)) if speed else {}
    rows = [
        {
            "name": name,
            "source": backbone.source,
            "million_parameters": backbone.millions,
            "input": backbone.size,
            "features": backbone.width,
            "blocks": len(backbone.blocks) if name in BACKBONES else 1,
            "licence": backbone.licence,
            "photos_per_second": paces.get(name),
        }
        for name, backbone in chosen.items()
    ]
    if as_json:
        print_json(rows)
        return
    columns = {
        "Backbone": "{name}",
        "Parameters": "{million_parameters} M",
        "Input": "{input} px",
        "Features": "{features}",
        "Blocks": "{blocks}",
        "Licence": "{licence}",
    } | ({"Photos/s": "{photos_per_second:.1f}"} if speed else {})
    _print_table(
        tuple(columns), [tuple(cell.format_map(row) for cell in columns.values()) for row in rows]
    )
    notes.print("Any other timm name works too." + " --speed times them here." * (not speed))


def _time(names: list[str]) -> dict[str, float]:
    from secure_fl.models.network import Network
    from secure_fl.models.pace import photos_per_second

    paces = {}
    with progress_bars() as progress:
        for name in names:
            paces[name] = photos_per_second(Network(name))
            progress("Timing backbones", len(paces), len(names))
    return paces


def _print_table(columns: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Column, Table

    numbers = (Column(name, justify="right") for name in columns[1:])
    table = Table(
        Column(columns[0], overflow="fold"), *numbers, box=SIMPLE_HEAD, padding=(0, 1, 0, 0)
    )
    for row in rows:
        table.add_row(*row)
    results.print(table)
