"""The head and fine-tune recipes: rounds of local training, starting from the closed form."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.models.features import Features
from secure_fl.models.model import Guard, Layer, Model, crop_indices
from secure_fl.progress import Progress, silent
from secure_fl.training import averaging, head, ridge, standings
from secure_fl.training.closed_form import ClosedForm
from secure_fl.training.holdout import received
from secure_fl.training.learner import Learner
from secure_fl.training.recipe import Holdings, Recipe, Step
from secure_fl.training.report import Report
from secure_fl.training.settings import Settings
from secure_fl.training.standings import Standings
from secure_fl.training.tuning import ROUNDS


class Gradient(Recipe):
    """The first and last steps are the closed form's own, and its "model" is the best so far.

    Step r scores the model of r − 1 rounds and trains round r. While rounds go on, the state has
    the groups "now" (the tensors that train), "velocity" and "fixed" (the rest of the broadcast).
    """

    def __init__(self, settings: Settings, progress: Progress = silent) -> None:
        super().__init__(settings, progress)
        self._closed = ClosedForm(settings, progress)
        self._rounds = settings.tuning.rounds or ROUNDS
        self._scoring, self._refitting = self._rounds + 1, self._rounds + 2
        self._last = self._refitting + (settings.recipe == "fine-tune")  # a head needs no refit

    @cached_property
    def _learner(self) -> Learner:
        return Learner(self.settings, self._rounds, self.progress)

    @cached_property
    def steps(self) -> Sequence[Step]:
        settings, (first, last) = self.settings, self._closed.steps
        scores = standings.layout(settings)
        updates = averaging.layout(self._learner.shapes, settings.members, settings.max_photos)
        both, fraction = {**scores, **updates}, settings.tuning.fraction
        steps = [
            Step(f"Training round {number} of {self._rounds}", both, tests=True, fraction=fraction)
            for number in range(1, self._rounds + 1)
        ]
        steps.append(Step("Scoring the last round", scores, trains=False, tests=True))
        if self._last != self._refitting:
            steps.append(Step("Summing the tuned features", first.layout))
        return (first, *steps, last)

    def start(self, rival: bytes | None) -> Tensors:
        return self._closed.start(rival)

    def broadcast(self, step: int, state: Tensors) -> Tensors:
        if step in (0, self._last):
            return self._closed.broadcast(min(step, 1), state)
        if step == self._refitting:
            return {"model": state["model"]}
        return _group(state, "now") | _group(state, "fixed")

    def contribute(self, step: int, broadcast: Tensors, photos: Holdings) -> Tensors:
        if step in (0, self._last):
            return self._closed.contribute(min(step, 1), broadcast, photos)
        if step == self._refitting:
            model = received(broadcast, "model", self.settings.backbone)
            features = Features.for_model(model, self.progress)
            return ridge.statistics(self.settings, features.chunks(photos.training, ridge.VIEWS))
        return self._learner.contribute(broadcast, photos, step - 1)

    def finish(self, step: int, state: Tensors, total: Tensors) -> Tensors:
        if step == 0:
            return self._begin(self._closed.finish(0, state, total), total)
        if step == self._last:
            return self._closed.finish(1, state, total)
        if step == self._refitting:
            return state | _stored(self._refit(self._best(state), total))
        return self._after_round(state, total, last=step == self._scoring)

    def following(self, step: int, state: Tensors) -> int | None:
        if 0 < step <= self._scoring and not _group(state, "now"):
            return self._refitting if _standings(state).best else self._last
        return super().following(step, state)

    def report(self, state: Tensors) -> Report:
        report = self._closed.report(state)
        if not _group(state, "standings"):
            return report
        scores, notes = _standings(state), list(report.notes)
        if shortened := int(state["shortened"]):
            notes.append(
                f"{shortened} of the members' updates went too far and were shortened: "
                "lower the learning rate."
            )
        if not _group(state, "now"):
            notes += scores.verdict(self._rounds)
        return report.replace(rounds=scores.metrics(self.settings.crops), notes=tuple(notes))

    def _best(self, state: Tensors) -> Model:
        return Model.from_bytes(self.model(state))

    def _begin(self, state: Tensors, total: Tensors) -> Tensors:
        model, counts = self._best(state), total["counts"].astype(np.float32)
        linear = head.softened(model, total, head.FIRST_MARGIN)
        now = head.first_head(self.settings.tuning.head, linear, self.settings.seed)
        ((weight, bias),) = model.head
        return (
            state
            | _named("now", now | self._learner.pretrained())
            | _named("fixed", {"counts": counts, "first_weight": weight, "first_bias": bias})
            | _named("standings", Standings.empty(len(counts))._asdict())
            | {"shortened": np.zeros(())}
        )

    def _after_round(self, state: Tensors, total: Tensors, *, last: bool) -> Tensors:
        tuning = self.settings.tuning
        # On the closed form's own features and aim, a small gain is likelier luck than learning.
        sceptical = self.settings.recipe == "head" and tuning.class_weights == "none"
        scores = _standings(state).after(total, sceptical=sceptical)
        state = state | _named("standings", scores._asdict())
        if 0 < scores.done == scores.best:
            state |= _stored(self._model_now(state, scores.done))
        if last or scores.is_stalled(tuning.patience):
            training = ("now/", "velocity/", "fixed/")
            return {name: values for name, values in state.items() if not name.startswith(training)}
        momentum = tuning.momentum if tuning.strategy == "fedavgm" else 0
        now, velocity = averaging.advance(
            _group(state, "now"), _group(state, "velocity"), total, momentum
        )
        shortened = {"shortened": state["shortened"] + total["shortened"]}
        return state | _named("now", now) | _named("velocity", velocity) | shortened

    def _model_now(self, state: Tensors, done: int) -> Model:
        now, best, recipe = _group(state, "now"), self._best(state), self.settings.recipe
        earlier = best.lineage[:-1] if best.recipe == recipe else best.lineage
        return best.replace(
            head=tuple(Layer(*layer) for layer in head.layers_of(now)),
            temperature=head.TEMPERATURE,
            tuned={k: values for k, values in now.items() if not k.startswith(head.PREFIX)},
            recipe=recipe,
            lineage=(*earlier, f"{recipe}, round {done}"),
        )

    def _refit(self, model: Model, total: Tensors) -> Model:
        """Give the tuned features a guard, and average a plain head with their closed form.

        That one has seen all members' photos at once, and as they are, without augmentation.
        """
        tuning, fitted = self.settings.tuning, ridge.fit(self.settings, total)
        guard = _guard_where_known(fitted, model)
        plain = tuning.head == "linear" and tuning.class_weights == "none"
        if plain and (fitted.known == model.known).all():
            pairs = zip(model.head[0], head.softened(fitted, total, head.LAST_MARGIN), strict=True)
            model = model.replace(head=(Layer(*((trained + own) / 2 for trained, own in pairs)),))
        return model.replace(guard=guard)


def _guard_where_known(fitted: Model, model: Model) -> Guard:
    """A crop whose holders were away for the refit keeps the guard that it had."""
    guard, owner = Guard(*(part.copy() for part in model.guard)), crop_indices(model.crops)
    present = np.unique(owner[fitted.known])
    for old, new in zip(guard, fitted.guard, strict=True):
        old[present] = new[present]
    return guard


def _standings(state: Tensors) -> Standings:
    return Standings(**_group(state, "standings"))


def _stored(model: Model) -> Tensors:
    return {"model": np.frombuffer(model.to_bytes(), np.uint8)}


def _named(group: str, tensors: Tensors) -> Tensors:
    return {f"{group}/{name}": values for name, values in tensors.items()}


def _group(state: Tensors, group: str) -> Tensors:
    prefix = f"{group}/"
    return {k.removeprefix(prefix): values for k, values in state.items() if k.startswith(prefix)}
