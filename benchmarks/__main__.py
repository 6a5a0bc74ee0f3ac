"""Run benchmarks, and print each row as it is measured."""

import argparse
import importlib
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import secure_fl  # noqa: F401  (it turns Flower's telemetry and update check off)
from benchmarks.rows import Row

NAMES = (
    "training",
    "secure_sum",
    "masking",
    "encryption",
    "features",
    "diagnosis",
    "retraining",
    "growth",
    "memory",
    "slow_link",
    "commands",
    "pages",
)
LINE = "{:<62}{:>16}{:>12}{:>9}{:>8}  {}"


def show(row: Row) -> str:
    peer, ours = (f"{float(f'{value:.3g}'):,g} {row.unit}" for value in (row.peer, row.ours))
    verdict = "met" if row.met else "MISSED"
    return LINE.format(row.work, peer, ours, f"{row.ratio:.2f}×", f"{row.target:g}×", verdict)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("photos", type=Path, help="holds cotton/, beans/ and corn/")
    parser.add_argument("names", nargs="*", help=f"all, unless some of: {', '.join(NAMES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)!r}: choose from {', '.join(NAMES)}")
    if not (arguments.photos / "cotton/train").is_dir():
        parser.error(f"{arguments.photos} has no cotton/train: name the folder that holds the sets")

    print(LINE.format("", "peer or limit", "secure-fl", "ratio", "target", ""))
    for name in arguments.names or NAMES:
        with TemporaryDirectory() as scratch:
            os.environ["SECURE_FL_CACHE"] = str(Path(scratch, "cache"))
            benchmark = importlib.import_module(f"benchmarks.{name}")
            for row in benchmark.measure(arguments.photos.resolve(), Path(scratch)):
                print(show(row), flush=True)


if __name__ == "__main__":
    main()
