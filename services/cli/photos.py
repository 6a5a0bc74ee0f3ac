"""`secure-fl photos check`: what training would make of a folder, before it starts."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from secure_fl.errors import SecureFLError
from secure_fl.federation.lots import SMALLEST_LOT, waiting
from secure_fl.models.backbones import pin
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.classes import crops_of
from secure_fl.photos.likeness import near_duplicates
from secure_fl.photos.names import title
from secure_fl.photos.photo import Photo
from secure_fl.photos.scan import Scan, scan
from secure_fl.progress import Progress
from secure_fl.training.suspects import MIN_CLASS, suspects
from services.cli.output import AsJson, print_json, print_lines, progress_bars

app = typer.Typer(help="Look over photos and their labels.")

Report = dict[str, Any]


@app.command()
def check(
    photos: Annotated[Path, typer.Argument(help="A folder or ZIP of photos.")],
    labels: Annotated[
        Path | None, typer.Option(help="A CSV or XLSX sheet of file names and classes.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Don't run a model to look for wrong labels.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Count the classes, and name the files and labels that need a look. Changes nothing."""
    with progress_bars() as progress:
        found = scan(photos, labels=labels, progress=progress)
        report = _report(found)
        try:
            report["suspects"] = None if quick else _suspects(found.photos, progress)
        except SecureFLError as error:
            report["suspects"] = None
            report["notes"].append(f"No model looked for wrong labels. {error}")
    if as_json:
        print_json(report)
    else:
        print_lines(_lines(report))


def _class(photo: Photo) -> str:
    return title(photo.crop, photo.label)


def _counts(photos: Iterable[Photo]) -> dict[str, int]:
    return dict(sorted(Counter(map(_class, photos)).items()))


def _report(found: Scan) -> Report:
    photos = found.photos
    near = near_duplicates([photo.sketch for photo in photos])
    pairs = [(photos[one], photos[other]) for one, other in near]
    return {
        "photos": len(photos),
        "classes": _counts(photos),
        "healthy": [title(crop.name, name) for crop in crops_of(photos) for name in crop.healthy],
        "waiting": _counts(waiting(photos)),
        "skipped": [{"path": str(file.path), "reason": file.reason} for file in found.skipped],
        "near_duplicates": [
            {"path": str(one.path), "of": str(other.path), "conflict": _class(one) != _class(other)}
            for one, other in pairs
        ],
        "notes": list(found.notes),
    }


def _suspects(photos: list[Photo], progress: Progress) -> list[Report]:
    if sum(count >= MIN_CLASS for count in _counts(photos).values()) < 2:
        raise SecureFLError(f"That takes two classes of {MIN_CLASS} photos or more.")

    # These import torch.
    from secure_fl.models.features import Features
    from secure_fl.models.network import load_network

    features = Features(load_network(pin(DEFAULT_BACKBONE)), progress).of(photos)[:, 0]
    return [
        {
            "path": str(suspect.photo.path),
            "label": _class(suspect.photo),
            "looks_like": title(*suspect.looks_like),
        }
        for suspect in suspects(photos, features)
    ]


def _lines(report: Report) -> Iterable[str]:
    yield f"Usable photos: {report['photos']:,}"
    for name, count in report["classes"].items():
        marks = ["counts as healthy"] * (name in report["healthy"])
        if name in report["waiting"]:
            marks.append(f"{report['waiting'][name]} waiting for a lot of {SMALLEST_LOT}")
        yield f"{count:>8,}  {name}" + f" ({', '.join(marks)})" * bool(marks)
    yield from report["notes"]

    yield f"Skipped: {len(report['skipped']):,}"
    for file in report["skipped"]:
        yield f"  {file['path']}: {file['reason']}"
    yield f"Near-duplicates, which are still used: {len(report['near_duplicates']):,}"
    for file in report["near_duplicates"]:
        yield f"  {file['path']} is like {file['of']}" + ", under another label" * file["conflict"]
    if report["suspects"] is not None:
        yield f"Labels that look wrong, which are still used: {len(report['suspects']):,}"
        for file in report["suspects"]:
            yield f"  {file['path']} ({file['label']}) looks like {file['looks_like']}"
