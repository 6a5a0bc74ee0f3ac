"""Photos enter and leave training in lots, so that no two runs differ by a single photo."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from secure_fl.photos.photo import Photo

SMALLEST_LOT, LARGEST_LOT = 5, 9

Lot = tuple[bytes, ...]
"""Digests of photos of one class."""


def intact(lot: Lot, photos: Mapping[bytes, Photo]) -> bool:
    """Whether all of the lot's photos are still there, under one label."""
    return all(digest in photos for digest in lot) and (
        len({(photos[digest].crop, photos[digest].label) for digest in lot}) == 1
    )


def current_lots(photos: Iterable[Photo], earlier: Sequence[Lot] = ()) -> list[Lot]:
    """The lots that may train now. `earlier` holds every lot that ever did, oldest first."""
    by_digest = {photo.digest: photo for photo in photos}
    lots: list[Lot] = []
    admitted: set[bytes] = set()
    for lot in reversed(earlier):
        if admitted.isdisjoint(lot) and intact(lot, by_digest):
            lots.append(lot)
        admitted.update(lot)

    new: dict[tuple[str, str], list[bytes]] = defaultdict(list)
    survivors: dict[tuple[str, str], list[bytes]] = defaultdict(list)
    for digest in sorted(by_digest.keys() - {digest for lot in lots for digest in lot}):
        photo = by_digest[digest]
        (survivors if digest in admitted else new)[photo.crop, photo.label].append(digest)
    for label, digests in new.items():
        count = len(digests) // SMALLEST_LOT
        for index in range(count):
            # On their own, a retired lot's survivors would show the photo that left it.
            lot = tuple(digests[index::count])
            room = min(LARGEST_LOT - len(lot), len(survivors[label]))
            lots.append(lot + tuple(survivors[label].pop() for _ in range(room)))
    return lots


def waiting(photos: Sequence[Photo], earlier: Sequence[Lot] = ()) -> list[Photo]:
    """The photos that no lot holds yet."""
    placed = {digest for lot in current_lots(photos, earlier) for digest in lot}
    return [photo for photo in photos if photo.digest not in placed]
