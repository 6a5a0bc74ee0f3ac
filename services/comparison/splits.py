"""One random split of the photos into those that train and those that score."""

import random
from collections import Counter, defaultdict
from dataclasses import replace

from secure_fl.errors import SecureFLError
from secure_fl.photos.photo import Photo
from services.experiment import Gathered


def with_test(photos: Gathered, share: float, seed: int) -> Gathered:
    """Set that share of each class aside, unless there are test photos already.

    Near-duplicates share an outline and stay on one side, so none is scored on its own copy.
    """
    if photos.test:
        return photos
    classes: dict[tuple[str, str], list[bytes]] = defaultdict(list)
    for photo in photos.pooled:
        classes[photo.crop, photo.label].append(photo.outline)
    aside: set[bytes] = set()
    for name, outlines in sorted(classes.items()):
        aside |= _draw(outlines, share, random.Random(f"{seed} {name}"))

    def side(hand: list[Photo], testing: bool) -> list[Photo]:
        return [photo for photo in hand if (photo.outline in aside) == testing]

    if not aside:
        raise SecureFLError("There are too few different photos to score on: add more, or --test.")
    members = {name: side(hand, False) for name, hand in photos.members.items()}
    return replace(photos, members=members, test=side(photos.pooled, True))


def _draw(outlines: list[bytes], share: float, chance: random.Random) -> set[bytes]:
    sizes = Counter(outlines)
    drawn, count = set(), 0
    # The first is never drawn, so that the class keeps something to train on.
    for outline in chance.sample(sorted(sizes), len(sizes))[1:]:
        if count < max(round(share * len(outlines)), 1):
            drawn.add(outline)
            count += sizes[outline]
    return drawn
