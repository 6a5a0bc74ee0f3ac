"""Each command and each kind of request, around a model of tomato's classes."""

import csv
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import endpoints, folders, season
from benchmarks.processes import PYTHON, SECURE_FL, environment
from benchmarks.rows import Row, quickest
from benchmarks.terminal import HEAVY, LIGHT, Terminal
from secure_fl.photos.scan import scan
from services.cli.main import COMMANDS

TINY = "import typer; typer.run(lambda name: None)"
ALLOWANCE = 1.25  # "as fast as" the tiny program


def measure(photos: Path, scratch: Path) -> Iterator[Row]:
    timed, small = Terminal().run, photos / "tomato/test"
    model, some = scratch / "model.safetensors", scan(small).photos
    count = f"({len(some)} photos)"

    yield from _helps()
    yield from _checks(small, photos / "corn/train", scratch)
    yield timed(LIGHT, "backbones")
    yield from season.measure(small, model, scratch)

    phone = scan(folders.enlarged(some[:1], scratch / "phone")).photos[0].path
    yield timed(HEAVY, "diagnose", model, phone, note="(a 12 MP photo)")
    yield timed(2 * HEAVY, "diagnose", model, small, note=count)
    yield timed(2 * HEAVY, "evaluate", model, small, note=count)
    yield timed(3 * HEAVY, "simulate", small, "--out", scratch, note=count)
    out = ("--out", scratch / "comparison")
    yield timed(LIGHT, "compare --dry-run", "--preset", "plantvillage-federated")
    yield timed(3 * HEAVY, "compare --members 3,5 --repeats 1", small, *out, note=count)
    yield timed(LIGHT, "compare", *out, note="(its results again)")
    yield from endpoints.of_clinic(model, phone.read_bytes(), scratch / "clinic")
    yield timed(LIGHT, "clinic experts", "--home", scratch / "clinic")
    cues = {"Watch them": HEAVY, "is published": 6 * HEAVY}
    yield from Terminal(note=count).start("demo", cues, small, "--port", 0)


def _helps() -> Iterator[Row]:
    run = partial(subprocess.run, env=environment(), check=True, capture_output=True)
    helps = partial(run, [PYTHON, "-c", TINY, "--help"]), partial(run, [SECURE_FL, "--help"])
    tiny, ours = quickest(*helps, repeats=10)
    yield Row("secure-fl --help, against a one-line Typer program", "s", tiny, ours, 1 / ALLOWANCE)
    rows = (Terminal().run(LIGHT, f"{name} --help") for name in COMMANDS)
    yield min(rows, key=lambda row: row.ratio)


def _checks(small: Path, large: Path, scratch: Path) -> Iterator[Row]:
    timed, quick = Terminal().run, "photos check --quick"
    yield timed(3 * LIGHT, quick, large, note="(3,078 new photos)")
    yield timed(LIGHT, quick, large, note="(again)")
    with (sheet := scratch / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ((photo.path.relative_to(large), photo.label) for photo in scan(large).photos)
        csv.writer(file).writerows([("photo", "label"), *rows])
    yield timed(LIGHT, quick, large, "--labels", sheet, note="(again, with a sheet)")
    yield timed(3 * HEAVY, "photos check", large, note="(a model reads them too)")
    archive = shutil.make_archive(str(scratch / "photos"), "zip", small)
    yield timed(LIGHT, quick, archive, note="(a ZIP of the small set)")
