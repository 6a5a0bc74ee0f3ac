"""Train one set-up on one split, and score it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np

from secure_fl.errors import SecureFLError
from secure_fl.federation.simulation import holdout_key, simulate
from secure_fl.models.diagnosis import Judge
from secure_fl.models.features import Features
from secure_fl.models.model import Model
from secure_fl.models.pinned import PinnedBackbone
from secure_fl.photos.photo import Photo
from secure_fl.photos.split import in_holdout
from secure_fl.progress import Progress
from secure_fl.training import evaluate
from secure_fl.training.alone import train_alone
from secure_fl.training.recipe import Holdings
from secure_fl.training.report import Metrics, Report
from services.comparison.cost import Cost, fill_cache, measure
from services.comparison.grid import Setup
from services.comparison.results import Figures, Trial, added, means, totals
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
        reading = per_photo.times(sum(map(len, self._hands())))
        costs, scores, tests = [reading.model_dump() | {"feature_seconds": reading.seconds}], [], []
        for model, report, cost in self._train():  # one model, but for members alone
            figures, test = self._score(model, method)
            scores.append(figures)
            tests.append(test)
            costs.append(cost | {"training_photos": report.photos or 0})
        if not tests:
            raise SecureFLError("All photos fell in the holdout: add photos.")
        figures, test = means(scores) | totals(costs), added(tests)
        if self.setup.training == "alone":
            worst = min(each["accuracy"] for each in scores)
            return Trial(figures=figures | {"worst_accuracy": worst}, test=test)
        rounds = tuple(map(_headline, report.rounds))
        return Trial(figures=figures, test=test, rounds=rounds, notes=report.notes)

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

    def _score(self, model: Model, method: Method) -> tuple[Figures, Metrics]:
        photos, progress = self.photos.test, self.progress
        # `evaluate` would decode each photo again, for a quality that no figure here depends on.
        features, judge = Features.for_model(model, progress), Judge(model).judge
        diagnoses = [judge(rows[0], None) for rows in features.each(photos, ["clean"])]
        metrics = evaluate.score(model, photos, diagnoses).metrics
        figures = _headline(metrics)
        if self.setup.options["recipe"] != "closed-form":
            figures["kept_closed_form"] = float(model.recipe == "closed-form")
        if method.symptoms:
            recall, false_alarms = evaluate.symptom_rates(model, photos, progress)
            rates = {"symptom_recall": recall, "false_alarms": false_alarms}
            figures |= {name: rate for name, rate in rates.items() if rate is not None}
        if method.degradations:
            for condition, under in evaluate.evaluate_degraded(model, photos, progress).items():
                figures["accuracy_" + re.sub(r"\W", "_", condition.lower())] = (
                    under.metrics.accuracy
                )
        return figures, metrics


def _headline(metrics: Metrics) -> Figures:
    """Precision, recall and F1 are means over the classes that have photos."""
    present = np.sum(metrics.confusion, axis=1) > 0
    return {
        "accuracy": metrics.accuracy,
        "precision": fmean(metrics.precision[present].tolist() or [0]),
        "recall": fmean(metrics.recall[present].tolist() or [0]),
        "f1": metrics.macro_f1,
    } | ({} if metrics.loss is None else {"loss": metrics.loss})
