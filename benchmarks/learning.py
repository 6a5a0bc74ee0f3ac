"""The figures of docs/results.md and docs/models.md: `python -m benchmarks.learning PHOTOS`."""

import argparse
import math
from dataclasses import replace
from pathlib import Path
from statistics import mean

from secure_fl.federation.order import Order
from secure_fl.models.diagnosis import Diagnoser
from secure_fl.models.model import Model
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.classes import crops_of
from secure_fl.photos.find import find_photos
from secure_fl.photos.photo import Photo
from secure_fl.photos.scan import scan
from secure_fl.progress import silent
from secure_fl.training.evaluate import evaluate, symptom_rates
from services.experiment import Gathered, run

SETS = ("cotton", "corn", "tomato", "beans")


class Study:
    def __init__(self, root: Path, backbone: str, seed: int) -> None:
        self.order = Order(backbone=backbone, seed=seed)
        self.train, self.test = (
            {name: scan(root / name / part).photos for name in (*SETS, "corn-field")}
            for part in ("train", "test")
        )
        self.models = {name: self.federate(self.train[name]) for name in SETS}

    def federate(self, photos: list[Photo], newcomer: list[Photo] | None = None) -> Model:
        """Five members, as `simulate` deals them. A newcomer is one of the five."""
        held = Gathered({"all": photos}, crops_of(photos), [])
        held = held.shared(4 if newcomer else 5, "iid", self.order.seed)
        if newcomer:
            held = replace(held, members=held.members | {"newcomer": newcomer})
        return run(self.order, held, 0, silent)[0]

    def each_set(self, things: Path | None) -> None:
        for name, model in self.models.items():
            scores, label = evaluate(model, self.test[name]), self.test[name][0].label
            recall, false_alarms = symptom_rates(model, self.test[name])
            print(
                f"{name}: accuracy {scores.metrics.accuracy:.1%}, answered {scores.answered:.1%}, "
                f"calibration error {scores.calibration_error:.1%}, "
                f"symptom recall {recall:.1%} with false alarms {false_alarms:.1%}"
            )
            others = {
                other: [replace(photo, label=label) for photo in self.test[other]]
                for other in SETS
                if other != name
            }
            others["all other crops"] = [photo for photos in others.values() for photo in photos]
            for other, photos in others.items():
                print(f"  rejects {1 - evaluate(model, photos).answered:.1%} of {other}")
            if things:
                answers = list(map(Diagnoser(model).diagnose, find_photos(things).photos))
                print(f"  rejects {sum(a.abstained for a in answers)} of {len(answers)} things")

    def all_crops(self) -> None:
        """Routing errors count. The flat classifier takes each crop's class as one class."""
        train, test = (
            [replace(photo, crop=name) for name in SETS for photo in part[name]]
            for part in (self.train, self.test)
        )
        scores = evaluate(self.federate(train), test)
        right = sum(
            evaluate(model, self.test[name]).metrics.accuracy * len(self.test[name])
            for name, model in self.models.items()
        )
        train, test = (
            [replace(photo, crop="", label=f"{photo.crop} {photo.label}") for photo in part]
            for part in (train, test)
        )
        print(
            f"four crops: crop accuracy {scores.crop_accuracy:.2%}, "
            f"end to end {scores.metrics.accuracy:.2%}, separate models {right / len(test):.2%}, "
            f"flat {evaluate(self.federate(train), test).metrics.accuracy:.2%}"
        )

    def field(self) -> None:
        train, test = self.train["corn-field"], self.test["corn-field"]
        for title, model, photos in (
            ("corn alone, on all of corn-field", self.models["corn"], train + test),
            (
                "with a field member, on corn-field/test",
                self.federate(self.train["corn"], train),
                test,
            ),
        ):
            scores, count = evaluate(model, photos), len(photos)
            print(
                f"{title}: accuracy {wilson(scores.metrics.accuracy, count)}, "
                f"answered {scores.answered:.1%}, wrongly {wilson(scores.answered_wrongly, count)}"
            )


def wilson(share: float, count: int) -> str:
    """With its 95% interval."""
    pull = 1.96**2 / count
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return f"{share:.1%} ({abs(low):.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.learning", description=__doc__)
    parser.add_argument("photos", type=Path, help=f"holds {', '.join(SETS)} and corn-field")
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    parser.add_argument("--things", type=Path, help="a folder of photos that are not of leaves")
    parser.add_argument("--seeds", type=int, default=1, help="how many holdout splits to average")
    arguments = parser.parse_args()
    study = Study(arguments.photos, arguments.backbone, seed=0)
    study.each_set(arguments.things)
    study.all_crops()
    study.field()
    others = (Study(arguments.photos, arguments.backbone, s) for s in range(1, arguments.seeds))
    studies = [study, *others]
    for name in SETS if arguments.seeds > 1 else ():
        scores = [evaluate(each.models[name], each.test[name]).metrics.accuracy for each in studies]
        print(f"{name} over seeds: {mean(scores):.1%}, from {min(scores):.1%} to {max(scores):.1%}")


if __name__ == "__main__":
    main()
