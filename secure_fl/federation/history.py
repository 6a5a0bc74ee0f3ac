"""A member's lasting memory of which photos went into which sums."""

from collections.abc import Mapping, Sequence
from typing import Self

from secure_fl.federation.cohort import Cohort
from secure_fl.federation.freshness import FRESH_PHOTOS, Verdict
from secure_fl.federation.lots import Lot
from secure_fl.federation.messages import Doubt, ExactSum, Offer, PastRun, UploadRequest
from secure_fl.photos.photo import Photo
from secure_fl.record import Digest, Record, digest
from secure_fl.training.recipe import Step


class Snapshot(Record):
    """The photos of one crop that a member gives to a sum."""

    crop: str
    lots: tuple[Lot, ...]
    labels: Digest  # changes with any photo or label
    sketches: tuple[Digest, ...] = ()  # which a retagged file keeps, though not its digest

    @classmethod
    def of(cls, crop: str, lots: Sequence[Lot], photos: Mapping[bytes, Photo]) -> Self:
        found = sorted(each for lot in lots for each in lot if each in photos)
        labels = digest(*((each, photos[each].crop, photos[each].label) for each in found))
        sketches = tuple(sorted({photos[each].sketch for each in found}))
        return cls(crop=crop, lots=tuple(lots), labels=labels, sketches=sketches)

    @property
    def digests(self) -> set[bytes]:
        return {each for lot in self.lots for each in lot}

    @property
    def marks(self) -> set[bytes]:
        """All that its photos would be known again by."""
        return self.digests.union(self.sketches)

    def unused(self, used: set[bytes]) -> int:
        return min(len(self.digests - used), len(set(self.sketches) - used))

    def unchanged(self, photos: Mapping[bytes, Photo]) -> bool:
        return self.labels == Snapshot.of(self.crop, self.lots, photos).labels


class Use(Record):
    attempt: int
    snapshot: Snapshot
    sum: ExactSum
    repeatable: bool


class Uploads(Record):
    """All that a member uploaded to one run's exact sum."""

    plan: Digest
    cohort: tuple[Digest, ...]
    threshold: int
    uses: tuple[Use, ...] = ()
    released: int | None = None


class Charges(Record):
    """What the steps with DP have cost so far, in μ², whichever photos paid."""

    training: float = 0.0
    holdout: float = 0.0
    latest: tuple[bytes, int, int] = (b"", 0, 0)  # plan, step and attempt

    def plus(self, steps: Sequence[Step]) -> Self:
        return self.replace(
            training=self.training + sum(step.training_cost for step in steps),
            holdout=self.holdout + sum(step.holdout_cost for step in steps),
        )


class History(Record):
    lots: tuple[Lot, ...] = ()  # every lot that was ever uploaded, oldest first
    used: tuple[Digest, ...] = ()  # the marks of photos that have been in an exact sum
    last: tuple[Use, ...] = ()  # for each crop
    unsettled: Uploads | None = None  # in neither of those two yet
    past: tuple[PastRun, ...] = ()
    charges: Charges = Charges()

    def has_left(self, plan: bytes) -> bool:
        return any(run.plan == plan for run in self.past)

    def leave(self, plan: bytes) -> Self:
        if self.has_left(plan):
            return self
        uploads = self.unsettled
        released = uploads.released if uploads and uploads.plan == plan else None
        return self.replace(past=(*self.past, PastRun(plan=plan, released=released)))

    def admit(self, snapshots: Sequence[Snapshot]) -> Self:
        lots = (*self.lots, *(lot for snapshot in snapshots for lot in snapshot.lots))
        return self.replace(lots=tuple(dict.fromkeys(lots)))

    def settle(self, *, cleared: bool) -> Self:
        """Count the unsettled uploads as used: all, or if cleared only the one released."""
        if (uploads := self.unsettled) is None:
            return self
        uses = [use for use in uploads.uses if not cleared or use.attempt == uploads.released]
        return self.replace(
            used=tuple(sorted(set(self.used).union(*(use.snapshot.marks for use in uses)))),
            last=tuple({use.snapshot.crop: use for use in (*self.last, *uses)}.values()),
            unsettled=None,
        )

    def upload(
        self,
        request: UploadRequest,
        snapshots: Sequence[Snapshot],
        verdict: Verdict,
        cohort: Cohort,
    ) -> Self:
        """Add an attempt to the current run's exact sum."""
        keys = cohort.charter.keys_of
        uploads = self.unsettled or Uploads(
            plan=request.plan, cohort=keys(cohort.names), threshold=cohort.threshold
        )

        def use(snapshot: Snapshot) -> Use:
            crop, holders = snapshot.crop, verdict.holders[snapshot.crop]
            summed = ExactSum(id=digest(cohort.run, crop), holders=digest(keys(holders)))
            if crop in verdict.repeats and (last := self.last_use(crop)):
                summed = last.sum
            # With fewer holders than open a sum, the others could have opened another attempt.
            rivals = {each.sum.holders for each in uploads.uses if each.snapshot.crop == crop}
            sole = len(holders) >= cohort.threshold or rivals <= {summed.holders}
            return Use(attempt=request.attempt, snapshot=snapshot, sum=summed, repeatable=sole)

        return self.replace(unsettled=uploads.replace(uses=(*uploads.uses, *map(use, snapshots))))

    def release(self, attempt: int) -> Self:
        assert self.unsettled, "an upload is recorded before it is sent"
        # A later attempt was recorded just before a crash and never sent: it must not be repeated.
        uses = tuple(use for use in self.unsettled.uses if use.attempt <= attempt)
        return self.replace(unsettled=self.unsettled.replace(uses=uses, released=attempt))

    def last_use(self, crop: str) -> Use | None:
        return next((use for use in self.last if use.snapshot.crop == crop), None)

    def offers(
        self, snapshots: Sequence[Snapshot], photos: Mapping[bytes, Photo], *, cleared: bool = False
    ) -> tuple[Offer, ...]:
        settled = self.settle(cleared=cleared)
        used = set(settled.used)

        def offer(snapshot: Snapshot) -> Offer:
            last = settled.last_use(snapshot.crop)
            same = last and last.repeatable and last.snapshot.unchanged(photos)
            return Offer(
                crop=snapshot.crop,
                used=last is not None or not used.isdisjoint(snapshot.marks),
                fresh=snapshot.unused(used) >= FRESH_PHOTOS,
                repeats=last.sum if last and same else None,
            )

        return tuple(map(offer, snapshots))

    def doubt(self, snapshots: Sequence[Snapshot], photos: Mapping[bytes, Photo]) -> Doubt | None:
        if (uploads := self.unsettled) is None:
            return None
        attempts = sorted({use.attempt for use in uploads.uses if use.attempt != uploads.released})
        if not attempts:
            return None
        return Doubt(
            plan=uploads.plan,
            cohort=uploads.cohort,
            threshold=uploads.threshold,
            attempts=tuple(attempts),
            offers=self.offers(snapshots, photos, cleared=True),
        )
