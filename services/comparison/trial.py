"""Train one set-up on one split, and score it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from secure_fl.errors import SecureFLError
from secure_fl.federation.simulation import holdout_key, simulate
from secure_fl.models.model import Model
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Photo
from secure_fl.photos.split import in_holdout
from secure_fl.progress import Progress
from secure_fl.training.alone import train_alone
from secure_fl.training.recipe import Holdings
from secure_fl.training.report import Report
from services.comparison.cost import Cost, fill_cache, measure
from services.comparison.grid import Setup
from services.comparison.results import Figures, Trial, means
from services.comparison.scores import headline, score
from services.comparison.study import Method
from services.experiment import Gathered

REHEARSAL = 10  # photos: enough for a lot, after the holdout has taken its share

Trained = tuple[Model, Report, Figures]  # the last is what it cost


@dataclass(frozen=True)
class Job:
    setup: Setup
    seed: int
    photos: Gathered  # as the members hold them
    backbone: PinnedBackbone
    progress: Progress

    def run(self, method: Method, per_photo: Cost) -> Trial:
        """It trains on a full cache, and is then charged as if it had filled the cache itself."""
        fill_cache(self.backbone, self._holdings(self.photos.pooled), self.progress)
        reports, costs, scores, tests = [], [], [], []
        for model, report, cost in self._train():
            figures, test = score(model, self.photos.test, method, self.progress)
            if self.setup.options["recipe"] != "closed-form":
                figures["kept_closed_form"] = float(model.recipe == "closed-form")
            reports.append(report)
            costs.append(cost | {"training_photos": report.photos or 0})
            scores.append(figures)
            tests.append(test)
        if not tests:
            raise SecureFLError("All photos fell in the holdout: add photos.")
        spent = {name: sum(cost[name] for cost in costs) for name in costs[0]}
        reading = per_photo.times(sum(map(len, self._hands())))
        spent["seconds"] += reading.seconds
        spent["watt_hours"] += reading.watt_hours
        figures = means(scores) | spent | {"feature_seconds": reading.seconds}
        confusion = np.sum([test.confusion for test in tests], axis=0).tolist()
        trial = Trial(
            figures=figures, test=tests[0].replace(confusion=tuple(map(tuple, confusion)))
        )
        if self.setup.training == "alone":
            worst = min(each["accuracy"] for each in scores)
            return trial.replace(figures=figures | {"worst_accuracy": worst})
        return trial.replace(rounds=tuple(_curve(reports[0])), notes=reports[0].notes)

    def rehearse(self) -> None:
        """A first run also pays to load libraries and prepare kernels, so a tiny one goes first."""
        pooled = sorted(self.photos.pooled, key=lambda p: (p.crop, p.label, p.digest))
        hands = dict.fromkeys("abc", pooled[:REHEARSAL])
        brief = {name: 1 for name in ("rounds", "local_epochs") if name in self.setup.options}
        setup = self.setup.replace(options=self.setup.options | brief)
        with suppress(SecureFLError):  # the trial itself will say what is wrong
            list(replace(self, setup=setup, photos=replace(self.photos, members=hands))._train())

    def _hands(self) -> list[list[Photo]]:
        is_pooled = self.setup.training == "pooled"
        return [self.photos.pooled] if is_pooled else list(self.photos.members.values())

    def _train(self) -> Iterator[Trained]:
        order, members = self.setup.order(self.seed), self.photos.members
        if self.setup.training == "federated":
            plan = order.plan(self.photos.crops, len(members), self.backbone)
            run, cost = measure(partial(simulate, plan, members, progress=self.progress))
            sent = {"upload_bytes": run.upload_bytes, "download_bytes": run.download_bytes}
            yield Model.from_bytes(run.model), run.report, cost.model_dump() | sent
            return
        settings = order.plan(self.photos.crops, 2, self.backbone).settings  # the least it takes
        for photos in map(self._holdings, self._hands()):
            if photos.training:
                trained, cost = measure(partial(train_alone, settings, photos, self.progress))
                yield *trained, cost.model_dump()

    def _holdings(self, photos: Sequence[Photo]) -> Holdings:
        """The sides that a simulated member would put them on."""
        key, sides = holdout_key(self.seed), (list[Photo](), list[Photo]())
        for photo in sorted(photos, key=lambda photo: photo.digest):
            sides[in_holdout(photo, key)].append(photo)
        return Holdings(*sides)


def _curve(report: Report) -> Iterator[Figures]:
    for metrics in report.rounds:
        yield headline(metrics) | ({} if metrics.loss is None else {"loss": metrics.loss})
