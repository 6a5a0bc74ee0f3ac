"""A member's term of each sum, before masking: the photos that may go in, and the noise."""

import math
from collections.abc import Sequence

import numpy as np

from secure_fl import energy
from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.federation.cohort import Cohort
from secure_fl.federation.freshness import Verdict
from secure_fl.federation.history import History, Snapshot
from secure_fl.federation.messages import Code, RefusedError, UploadRequest
from secure_fl.federation.outcome import read_tensors
from secure_fl.federation.plan import ENERGY, MAX_JOULES
from secure_fl.federation.policy import Policy
from secure_fl.federation.selection import Selector
from secure_fl.federation.trail import Joined
from secure_fl.photos.photo import Photo
from secure_fl.privacy.noise import gaussian
from secure_fl.record import digest
from secure_fl.training.recipe import Holdings, Recipe, Step


class Contributor:
    """A term is returned only once the history or the ledger has its photos on record."""

    def __init__(self, joined: Joined, recipe: Recipe, selector: Selector) -> None:
        self._plan, self._choice, self._name = joined.plan, joined.choice, joined.hello.hello.member
        self._recipe, self._selector = recipe, selector
        self._worked: tuple[object, Tensors] | None = None

    def term(
        self, request: UploadRequest, broadcast: bytes, cohort: Cohort, policy: Policy
    ) -> Tensors:
        if self._plan.private:
            return self._noised(request, broadcast, cohort, policy)
        return self._plain(request, broadcast, cohort)

    def forget(self) -> None:
        """Free the values that were kept for a retry."""
        self._worked = None

    def _plain(self, request: UploadRequest, broadcast: bytes, cohort: Cohort) -> Tensors:
        step, history = self._recipe.steps[request.step], self._selector.history
        verdict = cohort.judge(step, request.members, request.crops)
        if not verdict.holders:
            raise RefusedError(Code.RULES, " ".join(verdict.left_out) or "The sum has no crop.")
        if step.exact and history.unsettled and history.unsettled.plan != request.plan:
            history = history.settle(cleared=self._name in cohort.cleared)
        snapshots = self._snapshots(verdict, history) if step.trains else []
        holdout = self._selector.of_crops(verdict.holders).holdout if step.tests else []
        values = self._work(request.step, broadcast, Holdings(self._photos_of(snapshots), holdout))
        if step.exact:
            history = history.upload(request, snapshots, verdict, cohort)
        self._selector.history = history.admit(snapshots)
        return values

    def _snapshots(self, verdict: Verdict, history: History) -> list[Snapshot]:
        """A crop that repeats an earlier sum gives that sum's photos, while new ones wait."""
        repeated = {use.snapshot.crop: use.snapshot for use in history.last}
        return [
            repeated[each.crop] if each.crop in verdict.repeats else each
            for each in self._choice.snapshots
            if each.crop in verdict.holders
        ]

    def _photos_of(self, snapshots: Sequence[Snapshot]) -> list[Photo]:
        photos = self._selector.training()
        if not all(snapshot.unchanged(photos) for snapshot in snapshots):
            raise RefusedError(
                Code.PHOTOS_CHANGED,
                "Photos were removed or relabelled during the run: put them back, or wait for "
                "the next run.",
            )
        return [photos[each] for snapshot in snapshots for each in sorted(snapshot.digests)]

    def _noised(
        self, request: UploadRequest, broadcast: bytes, cohort: Cohort, policy: Policy
    ) -> Tensors:
        step = self._recipe.steps[request.step]
        clean = self._work(request.step, broadcast, self._charge(request, step, policy))
        honest = 1 if policy.trust_nobody else len(request.members) - cohort.charter.colluders
        noised = {
            name: clean[name] + gaussian(block.shape, block.noise / math.sqrt(honest))
            for name, block in step.layout.items()
        }
        return noised | {ENERGY: np.zeros(())}  # work done would count the photos

    def _charge(self, request: UploadRequest, step: Step, policy: Policy) -> Holdings:
        """Debit the ledger for one step, and return the photos that paid."""
        # Only one attempt opens, unless too many collude: then fresh noise could be averaged away.
        turn = (request.plan, request.step, request.attempt if policy.trust_nobody else 0)
        history = self._selector.history
        if (latest := history.charges.latest) != turn:
            if latest[0] == request.plan and turn < latest:
                raise RefusedError(Code.STALE, "A later step has already been paid for.")
            charges = history.charges.plus([step]).replace(latest=turn)
            self._selector.history = history.replace(charges=charges)
        chosen = set(self._choice.affordable)

        def paying(photos: Sequence[Photo], cost: float) -> list[Photo]:
            due = [photo for photo in photos if photo.digest in chosen]
            return self._selector.ledger.debit(digest(*turn), due, cost, policy.cost_limit)

        photos = self._selector.of_crops(self._plan.crop_names)
        return Holdings(
            paying(photos.training, step.training_cost) if step.trains else [],
            paying(photos.holdout, step.holdout_cost) if step.tests else [],
        )

    def _work(self, step: int, broadcast: bytes, photos: Holdings) -> Tensors:
        """A retry masks the same values again; nobody trains twice."""
        inputs = (step, digest(broadcast), photos)
        if self._worked is None or self._worked[0] != inputs:
            start = energy.joules()
            shown = {} if self._recipe.steps[step].exact else read_tensors(broadcast)
            values = self._recipe.contribute(step, shown, photos)
            spent = np.array(min(energy.joules() - start, MAX_JOULES))
            self._worked = (inputs, values | {ENERGY: spent})
        return self._worked[1]
