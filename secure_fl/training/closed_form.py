"""The default recipe: one sum of statistics on a frozen backbone, and one on the holdout."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.models.model import Model
from secure_fl.photos.names import title
from secure_fl.training import ridge
from secure_fl.training.holdout import BLOCKS, Holdout
from secure_fl.training.recipe import Holdings, Recipe, Step
from secure_fl.training.report import Report


class ClosedForm(Recipe):
    @cached_property
    def _holdout(self) -> Holdout:
        return Holdout(self.settings, self.progress)

    @cached_property
    def steps(self) -> Sequence[Step]:
        return (
            Step("Summing the photos' features", ridge.layout(self.settings), exact=True),
            Step("Scoring the model on the holdout", self._holdout.layout, False, tests=True),
        )

    def start(self, rival: bytes | None) -> Tensors:
        return {"rival": np.frombuffer(rival, np.uint8)} if rival else {}

    def broadcast(self, step: int, state: Tensors) -> Tensors:
        return {name: state[name] for name in ("model", "rival") if step and name in state}

    def contribute(self, step: int, broadcast: Tensors, photos: Holdings) -> Tensors:
        from secure_fl.models.features import Features
        from secure_fl.models.network import shared_network

        if step:
            return self._holdout.contribute(broadcast, photos.holdout)
        # The broadcast is ignored: whoever could steer this sum could pull a photo out of it.
        features = Features(shared_network(self.settings.backbone), self.progress)
        return ridge.statistics(self.settings, features.chunks(photos.training, ridge.VIEWS))

    def finish(self, step: int, state: Tensors, total: Tensors) -> Tensors:
        if step:
            model = self._holdout.conclude(Model.from_bytes(self.model(state)), total)
        else:
            model, total = ridge.fit(self.settings, total), {"counts": total["counts"]}
            backbone = self.settings.backbone
            lineage = (f"{backbone.name} {backbone.weights}", "closed-form")
            model = model.replace(lineage=lineage)
        return state | total | {"model": np.frombuffer(model.to_bytes(), np.uint8)}

    def report(self, state: Tensors) -> Report:
        if "model" not in state:
            return Report()
        report = self._holdout.report(state) if BLOCKS[0] in state else Report()
        return report.replace(
            photos=float(state["counts"].sum()),
            rounds=(report.holdout,) if report.holdout else (),
            notes=(*absences(Model.from_bytes(self.model(state))), *report.notes),
        )


def absences(model: Model) -> list[str]:
    """A note for each crop and class that the run named and the model can't answer."""
    known = {crop.name: crop.classes for crop in model.known_crops}
    absent = [crop.name for crop in model.crops if crop.name not in known]
    absent += [
        title(crop.name, label)
        for crop in model.crops
        for label in crop.classes
        if label not in known.get(crop.name, crop.classes)
    ]
    return [f"No photos of '{name}' took part, so the model leaves it out." for name in absent]
