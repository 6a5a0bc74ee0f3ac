"""A member's photos, and which of them it sets aside when it joins a run."""

import secrets
from collections.abc import Callable, Collection, Sequence

from secure_fl.federation.history import Charges, History, Snapshot
from secure_fl.federation.lots import current_lots, waiting
from secure_fl.federation.messages import Code, Doubt, Offer, RefusedError
from secure_fl.federation.plan import Plan
from secure_fl.federation.policy import Policy
from secure_fl.photos.photo import Photo
from secure_fl.photos.split import in_holdout
from secure_fl.privacy.ledger import ROUNDING, Ledger
from secure_fl.record import Digest, Record
from secure_fl.storage import Store
from secure_fl.training.recipe import Holdings, Step

HOLDOUT_KEY = "holdout-key"


class Choice(Record):
    """The photos set aside for a run when the member joins it."""

    snapshots: tuple[Snapshot, ...] = ()  # without DP
    affordable: tuple[Digest, ...] = ()  # with DP


class Selector:
    def __init__(self, photos: Callable[[], Sequence[Photo]], store: Store) -> None:
        self.ledger = Ledger(store)
        self._scan, self._store = photos, store
        self._holdings: Holdings | None = None

    @property
    def history(self) -> History:
        return History.from_store(self._store, "history") or History()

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

    def training(self) -> dict[bytes, Photo]:
        return {photo.digest: photo for photo in self.holdings().training}

    def of_crops(self, crops: Collection[str]) -> Holdings:
        photos = self.holdings()
        return Holdings(
            [photo for photo in photos.training if photo.crop in crops],
            [photo for photo in photos.holdout if photo.crop in crops],
        )

    def waiting_for_a_lot(self) -> list[Photo]:
        return waiting(self.holdings().training, self.history.lots)

    def choose(self, plan: Plan, steps: Sequence[Step], policy: Policy) -> Choice:
        self._holdings = None
        photos = self.of_crops(plan.crop_names)
        if len(photos.training) + len(photos.holdout) > plan.settings.max_photos:
            raise RefusedError(
                Code.TOO_MANY_PHOTOS,
                f"The plan takes {plan.settings.max_photos:,} photos from a member at most: "
                "ask for a larger --max-photos.",
            )
        if plan.private:
            return self._choose_affordable(photos, plan, steps, policy)
        earlier, training = self.history.lots, self.training()
        lots = {
            crop: current_lots((photo for photo in photos.training if photo.crop == crop), earlier)
            for crop in plan.crop_names
        }
        return Choice(snapshots=tuple(Snapshot.of(c, lots[c], training) for c in lots if lots[c]))

    def offers(self, plan: Plan, choice: Choice) -> tuple[tuple[Offer, ...], Doubt | None]:
        if plan.private:  # constants: even holding a crop could hang on one photo
            return tuple(Offer(crop=crop) for crop in plan.crop_names), None
        history, photos = self.history, self.training()
        return history.offers(choice.snapshots, photos), history.doubt(choice.snapshots, photos)

    def _choose_affordable(
        self, photos: Holdings, plan: Plan, steps: Sequence[Step], policy: Policy
    ) -> Choice:
        ledger, budget = self.ledger, policy.cost_limit
        run, overall = Charges().plus(steps), self.history.charges.plus(steps)
        affordable: set[bytes] = set()
        for side, cost in ((photos.training, run.training), (photos.holdout, run.holdout)):
            affordable |= {photo.digest for photo in ledger.affordable(side, cost, budget)}
        count = len(photos.training) + len(photos.holdout)
        # The coordinator sees the wait, so it may depend on earlier plans but not on the photos.
        if max(overall.training, overall.holdout) > budget * (1 + ROUNDING):
            policy.ask(
                plan,
                f"With this run, your runs come to more than a photo's budget of ε = "
                f"{policy.budget:g}. {len(affordable)} of your {count} photos can afford it; "
                "any others sit out.",
            )
        return Choice(affordable=tuple(sorted(affordable)))
