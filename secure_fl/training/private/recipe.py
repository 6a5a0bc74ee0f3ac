"""Which noised sums make each recipe, and how they share the budget."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.errors import SecureFLError
from secure_fl.models.model import Model
from secure_fl.privacy.accounting import cost_of
from secure_fl.progress import Progress
from secure_fl.training.private.classifier import ClassMeans, Descent
from secure_fl.training.private.context import Context
from secure_fl.training.private.familiarity import Familiarity
from secure_fl.training.private.frame import Centring, Whitening, count_noise, first_frames
from secure_fl.training.private.scoring import EVIDENCE, Scoring, require_private
from secure_fl.training.private.stage import Stage
from secure_fl.training.recipe import Holdings, Recipe, Step
from secure_fl.training.report import Report
from secure_fl.training.settings import Settings
from secure_fl.training.tuning import Tuning

# Shares of a training photo's budget. What is left goes to the classifier.
CENTRING = (0.045, 0.065)
FAMILIARITY = 0.02
TUNING = 0.5  # of the classifier's share, under fine-tune
TUNING_ROUNDS = 10

_LOCAL = "members take no local steps, which their share of the noise would not cover"
_ALL = "each round is one step on all photos of all members"
_REFUSALS = {
    "strategy": _LOCAL,
    "local_epochs": _LOCAL,
    "proximal": _LOCAL,
    "fraction": _ALL,
    "batch_size": _ALL,
    "class_weights": "clipping gives every photo the same weight at most",
    "head": "the head is linear, since every further weight takes as much noise",
    "patience": "stopping early would need a score that each round pays for",
}


def whitening_share(epsilon: float) -> float:
    """The more noise there is, the fewer directions show through it to repay their share."""
    return min(0.01 * epsilon**2, 0.2)


def head_rounds(epsilon: float) -> int:
    return round(min(max(12 * epsilon**0.4, 8), 60))


def _check(tuning: Tuning) -> None:
    for option, value in tuning:
        if option not in ("rounds", "blocks") and value != getattr(Tuning(), option):
            reason = _REFUSALS.get(option, "it follows from ε")
            raise SecureFLError(
                f"--{option.replace('_', '-')} can't be set with --epsilon, because {reason}: "
                "leave one of them out."
            )


class PrivateRecipe(Recipe):
    def __init__(self, settings: Settings, progress: Progress) -> None:
        super().__init__(settings, progress)
        assert settings.epsilon is not None
        _check(settings.tuning)
        self._epsilon, self._context = settings.epsilon, Context(settings, progress)
        self._budget = cost_of(settings.epsilon, settings.delta)
        self._scoring = Scoring(self._context, self._budget)

    @cached_property
    def _stages(self) -> Sequence[Stage]:
        settings, context, budget = self.settings, self._context, self._budget
        whitening = whitening_share(self._epsilon)
        stages: list[Stage] = [Centring(context, budget * share) for share in CENTRING]
        stages.append(Whitening(context, budget * whitening))
        left = budget * (1 - sum(CENTRING) - whitening - FAMILIARITY)
        rounds, familiarity = head_rounds(self._epsilon), budget * FAMILIARITY
        if settings.recipe == "closed-form":
            stages += [ClassMeans(context, left), Familiarity(context, familiarity)]
        elif settings.recipe == "head":
            rounds = settings.tuning.rounds or rounds
            stages += [Descent(context, left / rounds, rounds)] * rounds
            stages.append(Familiarity(context, familiarity))
        else:
            from secure_fl.training.private.fine_tune import TunedDescent, TunedFamiliarity

            tuning = settings.tuning.rounds or TUNING_ROUNDS
            tuned = TunedDescent(context, left * TUNING / tuning, rounds + tuning)
            stages += [Descent(context, left * (1 - TUNING) / rounds, rounds + tuning)] * rounds
            stages += [*[tuned] * tuning, TunedFamiliarity(context, familiarity, tuned)]
        return [*stages, self._scoring]

    @cached_property
    def steps(self) -> Sequence[Step]:
        return [stage.step for stage in self._stages]

    def start(self, rival: bytes | None) -> Tensors:
        """Always the pretrained backbone. The rival is only scored."""
        state = first_frames(self._context)
        if rival:
            require_private(rival)
            state["rival"] = np.frombuffer(rival, np.uint8)
        return state

    def broadcast(self, step: int, state: Tensors) -> Tensors:
        shown = {name: state[name] for name in self._stages[step].shown if name in state}
        return {k: v.astype(np.float32) if v.dtype == float else v for k, v in shown.items()}

    def contribute(self, step: int, broadcast: Tensors, photos: Holdings) -> Tensors:
        stage = self._stages[step]
        used = photos.holdout if stage.on_holdout else photos.training
        # Files with one sketch pay as one photo, so they give the mean of their terms. Were one
        # of them chosen, a file could take another's place, and move the sum twice as far.
        files = Counter(photo.sketch for photo in used)
        sums = stage.contribute(broadcast, [p for p in used if files[p.sketch] == 1])
        for count in sorted(set(files.values()) - {1}):
            copies = stage.contribute(broadcast, [p for p in used if files[p.sketch] == count])
            sums = {name: sums[name] + copies[name] / count for name in sums}
        return sums

    def finish(self, step: int, state: Tensors, total: Tensors) -> Tensors:
        state = self._stages[step].finish(state, total)
        if (following := self.following(step, state)) is not None:
            state |= self._stages[following].prepare(state)
        return state

    def report(self, state: Tensors) -> Report:
        if not state["precision"]:
            return Report()
        report = self._scoring.report(state) if "confusion" in state else Report()
        return report.replace(
            photos=max(float(state["photos"].sum()), 0),
            rounds=(report.holdout,) if report.holdout else (),
            notes=(*self._warnings(state), *report.notes),
        )

    def _warnings(self, state: Tensors) -> list[str]:
        if "model" not in state:
            return []
        known = {crop.name for crop in Model.from_bytes(self.model(state)).known_crops}
        notes = [
            f"Too few photos of '{crop.name}' show through the noise, so the model leaves it out."
            for crop in self.settings.crops
            if crop.name not in known
        ]
        if state["photos"].max() < 2 * EVIDENCE * count_noise(state):
            notes.append("Noise drowns so few photos: add more, or raise ε, for a usable model.")
        return notes
