"""Double masking, after Bonawitz et al. (2017): what a member adds, and how it is taken off."""

import secrets
from collections.abc import Mapping, Sequence

import numpy as np

from secure_fl.aggregation import shares
from secure_fl.aggregation.boxes import seal, unseal
from secure_fl.aggregation.fixed_point import CorruptSumError, Lanes
from secure_fl.aggregation.masks import SEED_BYTES, apply_masks
from secure_fl.federation.cohort import Pairs
from secure_fl.federation.messages import Release
from secure_fl.record import digest


def mask(
    lanes: Lanes, pairs: Pairs, members: Sequence[str], threshold: int, context: bytes
) -> tuple[bytes, dict[str, bytes]]:
    """Mask the lanes in place. Returns a commitment to the fresh seed, and its boxed shares."""
    seed = secrets.token_bytes(SEED_BYTES)
    apply_masks(
        lanes,
        add=[seed, *(pairs.mask(other, context) for other in members if other > pairs.name)],
        subtract=[pairs.mask(other, context) for other in members if other < pairs.name],
    )
    boxes = {
        other: seal(pairs.sending(other, context), share)
        for other, share in zip(members, shares.split(seed, len(members), threshold), strict=True)
    }
    return digest("seed", seed), boxes


def release(
    boxes: Mapping[str, bytes], pairs: Pairs, members: Sequence[str], context: bytes
) -> Release:
    """A valid box from everyone proves that everyone masked for this very sum."""
    return Release(
        shares=tuple(
            unseal(pairs.receiving(other, context), boxes.get(other, b"")) for other in members
        )
    )


def correction(
    releases: Mapping[str, Release], commitments: Mapping[str, bytes], length: int
) -> Lanes:
    """What cancels the members' own masks. The pairwise ones cancel each other."""
    members = sorted(commitments)
    seeds = shares.combine({members.index(name): each.shares for name, each in releases.items()})
    if [digest("seed", seed) for seed in seeds] != [commitments[name] for name in members]:
        raise CorruptSumError("A member sent a wrong share: start the run again.")
    lanes = np.zeros(length, np.uint32)
    apply_masks(lanes, subtract=seeds)
    return lanes
