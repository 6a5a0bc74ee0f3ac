"""The head and fine-tune recipes: rounds of local training, starting from the closed form."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.models.features import Features
from secure_fl.models.model import Layer, Model
from secure_fl.progress import Progress, silent
from secure_fl.training import averaging, head, ridge, scoring
from secure_fl.training.closed_form import ClosedForm
from secure_fl.training.holdout import received
from secure_fl.training.learner import Learner
from secure_fl.training.recipe import Holdings, Recipe, Step
from secure_fl.training.report import Report
from secure_fl.training.settings import Settings


class Defaults(NamedTuple):
    rounds: int
    learning_rate: float


DEFAULTS = {"head": Defaults(20, 0.01), "fine-tune": Defaults(12, 0.001)}


def gradient_recipe(settings: Settings, progress: Progress = silent) -> Recipe:
    return Gradient(settings, progress)


class Gradient(Recipe):
    """Step 0 and the last step are the closed form's own, and "model" is the best round so far.

    Step r scores the model of r − 1 rounds and trains round r.
    """

    def __init__(self, settings: Settings, progress: Progress = silent) -> None:
        super().__init__(settings, progress)
        self._closed, defaults = ClosedForm(settings, progress), DEFAULTS[settings.recipe]
        self._rounds = settings.tuning.rounds or defaults.rounds
        self._rate = settings.tuning.learning_rate or defaults.learning_rate
        self._scoring, self._guarding = self._rounds + 1, self._rounds + 2
        self._last = self._guarding + (settings.recipe == "fine-tune")

    @cached_property
    def _learner(self) -> Learner:
        epochs = self._rounds * self.settings.tuning.local_epochs
        return Learner(self.settings, epochs, self.progress)

    @cached_property
    def steps(self) -> Sequence[Step]:
        settings, (first, last) = self.settings, self._closed.steps
        scores = scoring.layout(settings)
        updates = averaging.layout(self._learner.shapes, settings.members, settings.max_photos)
        both, fraction = {**scores, **updates}, settings.tuning.fraction
        steps = [
            Step(f"Training round {number} of {self._rounds}", both, tests=True, fraction=fraction)
            for number in range(1, self._rounds + 1)
        ]
        steps.append(Step("Scoring the last round", scores, trains=False, tests=True))
        if self._last != self._guarding:
            steps.append(Step("Summing the tuned features", first.layout))
        return (first, *steps, last)

    def start(self, rival: bytes | None) -> Tensors:
        return self._closed.start(rival)

    def broadcast(self, step: int, state: Tensors) -> Tensors:
        if step in (0, self._last):
            return self._closed.broadcast(min(step, 1), state)
        if step == self._guarding:
            return {"model": state["model"]}
        return _part(state, "now") | _part(state, "fixed")

    def contribute(self, step: int, broadcast: Tensors, photos: Holdings) -> Tensors:
        if step in (0, self._last):
            return self._closed.contribute(min(step, 1), broadcast, photos)
        if step == self._guarding:
            model = received(broadcast, "model", self.settings.backbone)
            features = Features.for_model(model, self.progress)
            return ridge.statistics(self.settings, features.chunks(photos.training, ridge.VIEWS))
        scores = self._learner.score(broadcast, photos.holdout)
        if step == self._scoring:
            return scores
        rate = self._rate * (1 + math.cos(math.pi * (step - 1) / self._rounds)) / 2
        return scores | self._learner.train(broadcast, photos.training, step - 1, rate)

    def finish(self, step: int, state: Tensors, total: Tensors) -> Tensors:
        if step == 0:
            return self._begin(self._closed.finish(0, state, total), total)
        if step == self._last:
            return self._closed.finish(1, state, total)
        if step == self._guarding:
            guard = ridge.fit(self.settings, total).guard
            return state | _stored(self._best(state).replace(guard=guard))
        state = self._judge(step - 1, state, total)
        if step == self._scoring or self._is_stalled(state):
            return {k: v for k, v in state.items() if not k.startswith(("now/", "velocity/"))}
        tuning = self.settings.tuning
        momentum = tuning.momentum if tuning.strategy == "fedavgm" else 0
        now, velocity = averaging.advance(
            _part(state, "now"), _part(state, "velocity"), total, momentum
        )
        shortened = {"shortened": state["shortened"] + total["shortened"]}
        return state | _named("now", now) | _named("velocity", velocity) | shortened

    def following(self, step: int, state: Tensors) -> int | None:
        if 0 < step <= self._scoring and not _part(state, "now"):
            return self._guarding if _best_round(state) else self._last
        return super().following(step, state)

    def report(self, state: Tensors) -> Report:
        report = self._closed.report(state)
        if "standings" not in state:
            return report
        rounds = [
            scoring.metrics_of(self.settings.crops, answers, loss)
            for answers, loss in zip(state["round_answers"], state["round_losses"], strict=True)
        ]
        return report.replace(rounds=tuple(rounds), notes=(*report.notes, *self._notes(state)))

    def model(self, state: Tensors) -> bytes:
        return self._closed.model(state)

    def _best(self, state: Tensors) -> Model:
        return Model.from_bytes(self.model(state))

    def _begin(self, state: Tensors, total: Tensors) -> Tensors:
        model, counts = self._best(state), total["counts"]
        sums = np.concatenate([total[f"sums{crop}"] for crop in range(len(model.crops))])
        sharpness = head.sharpness(model, sums / counts.clip(min=1)[:, None])
        ((weight, bias),) = model.head
        soft = Layer(weight / sharpness[:, None], bias / sharpness)
        now = head.first_head(self.settings.tuning.head, soft, self.settings.seed)
        fixed = {
            "counts": counts.astype(np.float32),
            "sharpness": sharpness,
            "first_weight": weight,
            "first_bias": bias,
        }
        history = {
            "round_answers": np.zeros((0, len(counts), len(counts))),
            "round_losses": np.zeros(0),
            "standings": np.zeros(0),
            "shortened": np.zeros(()),
        }
        return (
            state
            | history
            | _named("fixed", fixed)
            | _named("now", now | self._learner.pretrained())
        )

    def _judge(self, done: int, state: Tensors, total: Tensors) -> Tensors:
        """Record how the model of `done` rounds did, and keep it if it is the best."""
        state = state | {
            "round_answers": np.concatenate([state["round_answers"], [total["answers"]]]),
            "round_losses": np.append(state["round_losses"], scoring.loss_of(total)),
            "standings": np.append(state["standings"], scoring.standing(total) if done else 1),
        }
        if not 0 < done == _best_round(state):
            return state
        now, sharpness, best = _part(state, "now"), state["fixed/sharpness"], self._best(state)
        *lower, (weight, bias) = head.layers_of(now)
        layers = [*lower, (weight * sharpness[:, None], bias * sharpness)]
        model = best.replace(
            head=tuple(Layer(*layer) for layer in layers),
            tuned={
                name: values for name, values in now.items() if not name.startswith(head.PREFIX)
            },
            recipe=self.settings.recipe,
            lineage=(*best.lineage[:2], f"{self.settings.recipe}, round {done}"),
        )
        return state | _stored(model)

    def _is_stalled(self, state: Tensors) -> bool:
        return 0 < self.settings.tuning.patience < len(state["standings"]) - _best_round(state)

    def _notes(self, state: Tensors) -> list[str]:
        notes = []
        if shortened := int(state["shortened"]):
            notes.append(
                f"{shortened} of the members' updates went too far and were shortened: "
                "lower the learning rate."
            )
        if not _part(state, "now"):
            done, best = len(state["standings"]) - 1, _best_round(state)
            if done < self._rounds:
                notes.append(f"Training stopped after round {done}, as the holdout showed no gain.")
            notes.append(
                f"The model is that of round {best}, the best on the holdout."
                if best
                else "No round beat the closed form on the holdout, so the model is the closed form."
            )
        return notes


def _best_round(state: Tensors) -> int:
    return int(state["standings"].argmin())


def _stored(model: Model) -> Tensors:
    return {"model": np.frombuffer(model.to_bytes(), np.uint8)}


def _named(group: str, tensors: Tensors) -> Tensors:
    return {f"{group}/{name}": values for name, values in tensors.items()}


def _part(state: Tensors, group: str) -> Tensors:
    prefix = f"{group}/"
    return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
