"""Options that several of the coordinator's commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from secure_fl.errors import SecureFLError
from secure_fl.photos import names
from secure_fl.photos.photo import Crop
from services.cli.output import notes, progress_bars

if TYPE_CHECKING:
    from services.coordinator.home import CoordinatorHome

Home = Annotated[
    Path | None,
    typer.Option(
        envvar="SECURE_FL_COORDINATOR",
        help="The coordinator's folder; secure-fl/coordinator in your data folder unless set.",
    ),
]
CropTexts = Annotated[
    list[str] | None, typer.Option("--crop", help="CROP=CLASS,CLASS,... once for each crop.")
]
CropsFrom = Annotated[
    Path | None, typer.Option(help="Take the crops and classes from a folder of photos.")
]
Healthy = Annotated[
    list[str] | None, typer.Option(help="A healthy class whose name doesn't say so.")
]
Backbones = Annotated[
    list[str] | None, typer.Option("--backbone", help="Once for each backbone that runs may use.")
]
Colluders = Annotated[
    int | None,
    typer.Option(
        min=1, max=1000, help="How many members may side with the coordinator; 1 at first."
    ),
]


def open_home(folder: Path | None) -> "CoordinatorHome":
    from services.coordinator.home import CoordinatorHome

    return CoordinatorHome(folder)


def read_crops(
    texts: list[str] | None, folder: Path | None, healthy: list[str] | None, earlier: Sequence[Crop]
) -> tuple[Crop, ...]:
    """The crops that the options name, or else the earlier ones."""
    from services.coordinator.terms import checked_crops

    crops: list[Crop] = []
    if folder:
        from secure_fl.photos.classes import crops_of
        from secure_fl.photos.scan import scan

        with progress_bars() as progress:
            found = scan(folder, progress=progress)
        for remark in found.remarks():
            notes.print(remark)
        crops += crops_of(found.photos)
    for crop, _, listed in (text.rpartition("=") for text in texts or ()):
        classes = tuple(filter(None, map(names.tidy, listed.split(","))))
        crops.append(
            Crop(
                name=names.tidy(crop),
                classes=classes,
                healthy=tuple(filter(names.is_healthy, classes)),
            )
        )
    crops = crops or list(earlier)
    for name in healthy or ():
        if not any(names.key(name) == names.key(each) for crop in crops for each in crop.classes):
            raise SecureFLError(f"--healthy {name!r} is not one of the classes.")
    marked = set(map(names.key, healthy or ()))

    def mark(crop: Crop) -> Crop:
        found = (name for name in crop.classes if name in crop.healthy or names.key(name) in marked)
        return crop.replace(healthy=tuple(found))

    return checked_crops(list(map(mark, crops))) if crops else ()
