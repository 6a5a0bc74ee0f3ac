"""Which crops may go into a sum. Everyone works it out alike, from the signed Hellos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from secure_fl.federation.charter import Charter
from secure_fl.federation.lots import SMALLEST_LOT
from secure_fl.federation.messages import Hello, Offer
from secure_fl.record import digest

FRESH_PHOTOS = 50


@dataclass
class Verdict:
    holders: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each crop that is in
    repeats: set[str] = field(default_factory=set)  # crops summed over the same photos as before
    left_out: list[str] = field(default_factory=list)  # a sentence for each other crop


def cleared(hello: Hello, hellos: Mapping[str, Hello], charter: Charter) -> bool:
    """Whether the cohort proves that the uploads which a member is in doubt about stayed shut."""
    if (doubt := hello.doubt) is None:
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


def _offers(hello: Hello, hellos: Mapping[str, Hello], charter: Charter) -> dict[str, Offer]:
    offers = hello.doubt.offers if hello.doubt and cleared(hello, hellos, charter) else hello.offers
    return {offer.crop: offer for offer in offers}


def _repeats(offers: Mapping[str, Offer], charter: Charter) -> bool:
    sums = {offer.repeats for offer in offers.values()}
    holders = digest(charter.keys_of(offers))
    return len(sums) == 1 and all(each and each.holders == holders for each in sums)


def judge(
    crops: Sequence[str],
    members: Sequence[str],
    hellos: Mapping[str, Hello],
    charter: Charter,
    *,
    exact: bool,
) -> Verdict:
    """Exact sums over overlapping sets of photos could be subtracted, so they need fresh photos."""
    verdict = Verdict()
    offered = {name: _offers(hellos[name], hellos, charter) for name in sorted(members)}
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
