"""Which of a member's photos go into which sum: the holdout, lots, freshness and the budget."""

import secrets
from collections.abc import Callable, Sequence

from secure_fl.federation.cohort import Cohort
from secure_fl.federation.freshness import Verdict, cleared
from secure_fl.federation.history import Charges, History, Snapshot
from secure_fl.federation.lots import current_lots, waiting
from secure_fl.federation.messages import Code, Doubt, Offer, RefusedError, UploadRequest
from secure_fl.federation.plan import Plan
from secure_fl.federation.policy import Policy
from secure_fl.photos.photo import Photo
from secure_fl.photos.split import in_holdout
from secure_fl.privacy.accounting import DEFAULT_DELTA, cost_of
from secure_fl.privacy.ledger import ROUNDING, Ledger
from secure_fl.record import Digest, Record, digest
from secure_fl.storage import Store
from secure_fl.training.recipe import Holdings, Step

HOLDOUT_KEY = "holdout-key"


class Choice(Record):
    """The photos set aside for a run when the member joins it."""

    snapshots: tuple[Snapshot, ...] = ()  # without DP
    crops: tuple[str, ...] = ()  # with DP
    affordable: tuple[Digest, ...] = ()  # with DP


class Selector:
    def __init__(self, photos: Callable[[], Sequence[Photo]], store: Store) -> None:
        self._scan, self._store = photos, store
        self._holdings: Holdings | None = None

    @property
    def history(self) -> History:
        data = self._store.get("history")
        return History() if data is None else History.from_bytes(data)

    @history.setter
    def history(self, history: History) -> None:
        self._store["history"] = history.to_bytes()

    def holdings(self) -> Holdings:
        """Every photo, on its side of the split, as of the last invitation."""
        if self._holdings is None:
            if (key := self._store.get(HOLDOUT_KEY)) is None:
                self._store[HOLDOUT_KEY] = key = secrets.token_bytes(32)
            sides: tuple[list[Photo], list[Photo]] = ([], [])
            for photo in sorted(self._scan(), key=lambda photo: photo.digest):
                sides[in_holdout(photo, key)].append(photo)
            self._holdings = Holdings(*sides)
        return self._holdings

    def waiting_for_a_lot(self) -> list[Photo]:
        return waiting(self.holdings().training, self.history.lots)

    def choose(self, plan: Plan, steps: Sequence[Step], policy: Policy) -> Choice:
        self._holdings = None
        photos = self._of_crops([crop.name for crop in plan.settings.crops])
        if len(photos.training) + len(photos.holdout) > plan.settings.max_photos:
            raise RefusedError(
                Code.TOO_MANY_PHOTOS,
                f"The plan takes {plan.settings.max_photos:,} photos from a member at most: "
                "ask for a larger --max-photos.",
            )
        if plan.private:
            return self._choose_affordable(photos, plan, steps, policy)
        earlier, training = self.history.lots, self._training()
        lots = {
            crop.name: current_lots((p for p in photos.training if p.crop == crop.name), earlier)
            for crop in plan.settings.crops
        }
        return Choice(snapshots=tuple(Snapshot.of(c, lots[c], training) for c in lots if lots[c]))

    def offers(self, plan: Plan, choice: Choice) -> tuple[tuple[Offer, ...], Doubt | None]:
        if plan.private:  # constants: even holding a crop could hang on one photo
            return tuple(Offer(crop=crop.name) for crop in plan.settings.crops), None
        history, photos = self.history, self._training()
        return history.offers(choice.snapshots, photos), history.doubt(choice.snapshots, photos)

    def charge(
        self, request: UploadRequest, step: Step, choice: Choice, policy: Policy
    ) -> Holdings:
        """Debit the ledger for one step, and return the photos that paid."""
        # Only one attempt opens, unless too many collude: then fresh noise could be averaged away.
        turn = (request.plan, request.step, request.attempt if policy.trust_nobody else 0)
        history, step_id = self.history, digest(*turn)
        if (latest := history.charges.latest) != turn:
            if latest[0] == request.plan and turn < latest:
                raise RefusedError(Code.STALE, "A later step has already been paid for.")
            charges = history.charges.plus([step]).replace(latest=turn)
            self.history = history.replace(charges=charges)
        chosen, budget = set(choice.affordable), cost_of(policy.budget, DEFAULT_DELTA)

        def paying(photos: Sequence[Photo], cost: float) -> list[Photo]:
            due = [photo.digest for photo in photos if photo.digest in chosen]
            paid = Ledger(self._store).debit(step_id, due, cost, budget)
            return [photo for photo in photos if photo.digest in paid]

        photos = self._of_crops(choice.crops)
        return Holdings(
            paying(photos.training, step.training_cost) if step.trains else [],
            paying(photos.holdout, step.holdout_cost) if step.tests else [],
        )

    def take(
        self, step: Step, choice: Choice, verdict: Verdict, history: History
    ) -> tuple[Holdings, list[Snapshot]]:
        """The photos for a step without DP, and the snapshots that its training photos make."""
        photos, snapshots = self._training(), []
        for snapshot in choice.snapshots:
            if step.trains and snapshot.crop in verdict.holders:
                last = history.last_use(snapshot.crop) if snapshot.crop in verdict.repeats else None
                snapshots.append(last.snapshot if last else snapshot)
        if not all(snapshot.unchanged(photos) for snapshot in snapshots):
            raise RefusedError(
                Code.PHOTOS_CHANGED,
                "Photos were removed or relabelled during the run: put them back, or wait for "
                "the next run.",
            )
        training = [photos[each] for snapshot in snapshots for each in sorted(snapshot.digests)]
        holdout = self._of_crops(list(verdict.holders)).holdout if step.tests else []
        return Holdings(training, holdout), snapshots

    def settled(self, plan: bytes, name: str, cohort: Cohort) -> History:
        """The history, with an earlier run's uploads settled by what this cohort has signed."""
        history = self.history
        if history.unsettled is None or history.unsettled.plan == plan:
            return history
        return history.settle(cleared=cleared(cohort.hellos[name], cohort.hellos, cohort.charter))

    def _choose_affordable(
        self, photos: Holdings, plan: Plan, steps: Sequence[Step], policy: Policy
    ) -> Choice:
        ledger, budget = Ledger(self._store), cost_of(policy.budget, DEFAULT_DELTA)
        run, overall = Charges().plus(steps), self.history.charges.plus(steps)
        affordable: set[bytes] = set()
        for side, cost in ((photos.training, run.training), (photos.holdout, run.holdout)):
            affordable |= ledger.affordable([photo.digest for photo in side], cost, budget)
        count = len(photos.training) + len(photos.holdout)
        # The coordinator sees the wait, so it may depend on earlier plans but not on the photos.
        if max(overall.training, overall.holdout) > budget * (1 + ROUNDING):
            policy.ask(
                plan,
                f"With this run, your runs come to more than a photo's budget of ε = "
                f"{policy.budget:g}. {len(affordable)} of your {count} photos can afford it; "
                "any others sit out.",
            )
        crops = tuple(crop.name for crop in plan.settings.crops)
        return Choice(crops=crops, affordable=tuple(sorted(affordable)))

    def _training(self) -> dict[bytes, Photo]:
        return {photo.digest: photo for photo in self.holdings().training}

    def _of_crops(self, crops: Sequence[str]) -> Holdings:
        photos = self.holdings()
        return Holdings(
            [photo for photo in photos.training if photo.crop in crops],
            [photo for photo in photos.holdout if photo.crop in crops],
        )
