"""Which crops may go into a sum. Everyone works it out alike, from the signed Hellos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from secure_fl.federation.charter import Charter
from secure_fl.federation.lots import SMALLEST_LOT
from secure_fl.federation.messages import Doubt, Hello, Offer
from secure_fl.record import digest

FRESH_PHOTOS = 50


@dataclass
class Verdict:
    holders: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each crop that is in
    repeats: set[str] = field(default_factory=set)  # crops summed over the same photos as before
    left_out: list[str] = field(default_factory=list)  # a sentence for each other crop


def is_cleared(doubt: Doubt | None, hellos: Mapping[str, Hello], charter: Charter) -> bool:
    """Whether the cohort proves that the uploads which a member is in doubt about stayed shut."""
    if doubt is None:
        return False
    keys, cohort = charter.keys, set(doubt.cohort)
    released = [
        run.released
        for name in hellos
        if keys[name] in cohort
        for run in {run.plan: run for run in hellos[name].past}.values()
        if run.plan == doubt.plan
    ]
    # Even if every colluder among the witnesses lies, too few members are left to have opened it.
    needed = len(cohort) - doubt.threshold + 1 + charter.colluders
    return all(sum(each != attempt for each in released) >= needed for attempt in doubt.attempts)


def _repeats(offers: Mapping[str, Offer], charter: Charter) -> bool:
    sums = {offer.repeats for offer in offers.values()}
    holders = digest(charter.keys_of(offers))
    return len(sums) == 1 and all(each and each.holders == holders for each in sums)


def judge(
    crops: Sequence[str],
    offered: Mapping[str, Mapping[str, Offer]],  # by member, then by crop
    charter: Charter,
    *,
    exact: bool,
) -> Verdict:
    """Exact sums over overlapping sets of photos could be subtracted, so they need fresh photos."""
    verdict = Verdict()
    for crop in crops:
        offers = {name: each[crop] for name, each in offered.items() if crop in each}
        what = f"photos of {crop}" if crop else "photos"
        if len(offers) < charter.quorum:
            verdict.left_out.append(
                f"{len(offers)} members have enough {what} to train on, and a sum needs "
                f"{charter.quorum}, each with {SMALLEST_LOT} or more of one class outside its "
                "holdout: give members more photos."
            )
            continue
        if exact and (
            any(offer.used for offer in offers.values())
            and sum(offer.fresh for offer in offers.values()) < charter.quorum
        ):
            if not _repeats(offers, charter):
                verdict.left_out.append(
                    f"The {what} overlap an earlier run's, and the difference would expose a "
                    f"member: wait until {charter.quorum} members each have {FRESH_PHOTOS} new "
                    "ones, repeat that run with the same members and photos, or use --epsilon."
                )
                continue
            verdict.repeats.add(crop)
        verdict.holders[crop] = tuple(offers)
    return verdict
