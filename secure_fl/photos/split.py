"""Split photos between training, holdout and test, and between simulated members."""

import hmac
import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from secure_fl.errors import SecureFLError
from secure_fl.photos.photo import Photo

HOLDOUT_SHARE = 0.1


def in_holdout(photo: Photo, key: bytes) -> bool:
    """Permanent: no other photo, and not its label, has a say."""
    draw = hmac.digest(key, photo.outline, "sha256")
    return int.from_bytes(draw[:8], "big") < HOLDOUT_SHARE * 2**64


def draw_test(photos: Sequence[Photo], share: float, seed: int) -> set[bytes]:
    """The outlines of that share of each class. Near-duplicates share one, and so a side."""
    classes: dict[tuple[str, str], Counter[bytes]] = defaultdict(Counter)
    for photo in photos:
        classes[photo.crop, photo.label][photo.outline] += 1
    drawn = set()
    for name, sizes in classes.items():
        wanted = max(round(share * sizes.total()), 1)
        # The first is never drawn, so that the class keeps something to train on.
        for outline in random.Random(f"{seed} {name}").sample(sorted(sizes), len(sizes))[1:]:
            if wanted > 0:
                drawn.add(outline)
                wanted -= sizes[outline]
    if not drawn:
        raise SecureFLError("There are too few different photos to score on: add more, or --test.")
    return drawn


def deal(photos: Sequence[Photo], members: int, split: str, seed: int) -> list[list[Photo]]:
    """Share out each class evenly (`iid`), or in shares drawn from Dirichlet(A) (`dirichlet:A`).

    A small A leaves members without whole classes, but nobody is left without a photo.
    """
    concentration = None if split == "iid" else _concentration(split)
    if not 0 < members <= len(photos):
        raise SecureFLError(
            f"Can't share {len(photos)} photos among {members} members: "
            "add photos or change the number of members."
        )
    rng = np.random.default_rng(seed)
    classes = defaultdict(list)
    for photo in sorted(photos, key=lambda photo: (photo.crop, photo.label, photo.digest)):
        classes[photo.crop, photo.label].append(photo)
    hands: list[list[Photo]] = [[] for _ in range(members)]
    dealt = 0
    for group in classes.values():
        if concentration is None:
            owners = rng.permutation((dealt + np.arange(len(group))) % members)
        else:
            owners = rng.choice(members, len(group), p=rng.dirichlet([concentration] * members))
        for owner, photo in zip(owners, group, strict=True):
            hands[owner].append(photo)
        dealt += len(group)
    for hand in hands:
        if not hand:
            hand.append(max(hands, key=len).pop())
    return hands


def _concentration(split: str) -> float:
    kind, _, number = split.partition(":")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if kind != "dirichlet" or not 1e-6 <= value <= 1e6:
        raise SecureFLError(
            f"Unknown split {split!r}: use iid, or dirichlet:A with A from 1e-6 to 1e6, "
            "as in dirichlet:0.5."
        )
    return value
