"""Each command from start to exit, and each kind of request, around a model of tomato's classes."""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import endpoints, flower, folders
from benchmarks.deployment import deployed
from benchmarks.processes import PYTHON, SECURE_FL, environment, wait_for
from benchmarks.rows import Row, quickest, seconds
from secure_fl.photos.scan import scan
from services.cli.main import COMMANDS
from services.coordinator.views import RunOrder
from services.member.journal import Comparison

TINY = "import typer; typer.run(lambda name: None)"
LIGHT, HEAVY = 1, 5  # our own limits in seconds, without torch and with it
ALLOWANCE = 1.25  # "as fast as" the tiny program


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), env=environment(), check=True, capture_output=True)


def timed(limit: float, words: str, *arguments: object, note: str = "") -> Row:
    took = seconds(partial(run, SECURE_FL, *words.split(), *arguments))
    return Row(f"secure-fl {words} {note}".strip(), "s", limit, took)


def measure(photos: Path, scratch: Path) -> Iterator[Row]:
    helps = partial(run, PYTHON, "-c", TINY, "--help"), partial(run, SECURE_FL, "--help")
    tiny, ours = quickest(*helps, repeats=10)
    yield Row("secure-fl --help, against a one-line Typer program", "s", tiny, ours, 1 / ALLOWANCE)
    slowest = (timed(LIGHT, f"{name} --help") for name in COMMANDS)
    yield min(slowest, key=lambda row: row.ratio)

    small, large = photos / "tomato/test", photos / "corn/train"
    yield timed(3 * LIGHT, "photos check --quick", large, note="(3,078 new photos)")
    yield timed(LIGHT, "photos check --quick", large, note="(again)")
    yield timed(3 * HEAVY, "photos check", large, note="(a model reads them too)")
    yield timed(HEAVY, "backbones")

    model, some = scratch / "model.safetensors", scan(small).photos
    with deployed(scratch, [small] * flower.MEMBERS) as federation:
        federation.start(*federation.members)
        federation.train(RunOrder())
        wait_for(lambda: all(member.recall(Comparison) for member in federation.members))
        home = ("--home", federation.home.folder)
        for words in ("status", "members", "models", "audit", "password", "invite newcomer"):
            yield timed(LIGHT, f"coordinator {words}", *home)
        yield timed(LIGHT, "coordinator backup", scratch / "backup.zip", *home)
        yield timed(HEAVY, "coordinator models export", model, *home)
        for words in ("status", "approve", "set --budget 8"):
            yield timed(LIGHT, f"member {words}", "--home", federation.members[0].folder)
        yield from endpoints.of_coordinator(federation)

    phone = scan(folders.enlarged(some[:1], scratch / "phone")).photos[0].path
    yield timed(HEAVY, "diagnose", model, phone, note="(a 12 MP photo)")
    yield timed(2 * HEAVY, "diagnose", model, small, note=f"({len(some)} photos)")
    yield timed(2 * HEAVY, "evaluate", model, small, note=f"({len(some)} photos)")
    yield timed(3 * HEAVY, "simulate", small, "--out", scratch, note=f"({len(some)} photos)")
    yield timed(LIGHT, "clinic experts", "--home", scratch / "clinic")
    yield from endpoints.of_clinic(model, phone.read_bytes(), scratch / "clinic")
