"""What each of a member's photos has spent, in μ².

Whether a photo can pay depends on its own spending alone, so leaving it out says nothing about
the others. Files with one sketch are one photo, so editing a file's tags earns no new budget.
Near-duplicates are not: nearness runs in chains, and would tie unrelated photos together.
"""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.photos.photo import Photo
from secure_fl.privacy.accounting import cost_of, epsilon_of
from secure_fl.record import Record
from secure_fl.storage import Store

NAME = "privacy-ledger"
ROUNDING = 1e-9  # the steps of a run add up to its cost only this nearly

# A name is eight bytes of a hash. Were two photos to share one, each would pay for both.
# The file is named too, so that a decoder which rounds differently refunds nothing.
_ENTRY = np.dtype([("file", "<u8"), ("sketch", "<u8"), ("spent", "<f8"), ("paid", "?")])


class LedgerError(SecureFLError):
    """The ledger can't be read, so nothing may be spent."""


class Spending(Record):
    """The ledger in brief, in terms of ε."""

    budget: float
    photos: int = 0  # that have spent anything, deleted ones too
    exhausted: int = 0  # that have no budget left
    most: float = 0  # spent by any one photo
    median: float = 0
    affordable: float  # the largest ε of one more run in which every photo can take part


class _Book(Record):
    step: bytes  # the latest, to which the entries' `paid` refers
    files: bytes  # an entry for each


class Ledger:
    """Costs and budgets are in μ²."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def spent(self, photos: Sequence[Photo]) -> NDArray[np.float64]:
        entries, places = _enter(self._read()[1], photos)
        return entries["spent"][places]

    def affordable(self, photos: Sequence[Photo], cost: float, budget: float) -> list[Photo]:
        """The photos that could pay `cost` more."""
        return list(compress(photos, _within(self.spent(photos) + cost, budget)))

    def debit(
        self, step: bytes, photos: Sequence[Photo], cost: float, budget: float
    ) -> list[Photo]:
        """Charge the photos that can pay, durably, and return them: only they may be used.

        While `step` is the latest step, a photo pays for it once, however often this is called.
        """
        if not 0 <= cost < np.inf:
            raise ValueError("A cost is finite and never negative.")
        latest, entries = self._read()
        entries, places = _enter(entries, photos)
        entries["paid"] &= step == latest
        due = places[~entries["paid"][places] & _within(entries["spent"][places] + cost, budget)]
        if len(due):
            entries["spent"][due] += cost
            entries["paid"][due] = True
            _level(entries)
            book = _Book(step=step, files=entries[entries["spent"] > 0].tobytes()).to_bytes()
            self._store[NAME] = hashlib.sha256(book).digest() + book
        return list(compress(photos, entries["paid"][places]))

    def summary(self, *, epsilon: float, delta: float) -> Spending:
        """Where the photos stand against a lifetime budget of (ε, δ)."""
        _, entries = self._read()
        spent = entries["spent"][np.unique(entries["sketch"], return_index=True)[1]]
        if not len(spent):  # nothing to convert, which spares most members loading scipy
            return Spending(budget=epsilon, affordable=epsilon)
        budget, most = cost_of(epsilon, delta), spent.max()
        return Spending(
            budget=epsilon,
            photos=len(spent),
            exhausted=int((spent >= budget * (1 - ROUNDING)).sum()),
            most=epsilon_of(most, delta),
            median=epsilon_of(np.median(spent), delta),
            affordable=epsilon_of(max(budget * (1 - ROUNDING) - most, 0), delta),
        )

    def _read(self) -> tuple[bytes | None, NDArray[np.void]]:
        data = self._store.get(NAME)
        if data is None:
            return None, np.zeros(0, _ENTRY)
        if hashlib.sha256(data[32:]).digest() != data[:32]:
            raise LedgerError(
                f"The file '{NAME}' is damaged, so what the photos have spent is unknown: "
                "restore its latest copy. Deleting it would forget privacy that is already spent."
            )
        try:
            book = _Book.from_bytes(data[32:])
        except FormatError as error:
            raise LedgerError(f"Another version wrote '{NAME}': upgrade secure-fl.") from error
        return book.step, np.frombuffer(book.files, _ENTRY)


def _enter(
    entries: NDArray[np.void], photos: Sequence[Photo]
) -> tuple[NDArray[np.void], NDArray[np.intp]]:
    """A copy of the entries with one more for each new file, and each photo's place in it."""
    names = np.concatenate([entries["file"], _names(photo.digest for photo in photos)])
    files, places = np.unique(names, return_inverse=True)
    old, own = places[: len(entries)], places[len(entries) :]
    merged = np.zeros(len(files), _ENTRY)
    merged["file"] = files
    merged[old] = entries
    merged["sketch"][own] = _names(hashlib.sha256(photo.sketch).digest() for photo in photos)
    _level(merged)
    return merged, own


def _names(hashes: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(each[:8] for each in hashes), "<u8")


def _level(entries: NDArray[np.void]) -> None:
    """Raise each file's spending to the most that any file with its sketch has spent."""
    _, photos = np.unique(entries["sketch"], return_inverse=True)
    most = np.zeros(len(entries))
    np.maximum.at(most, photos, entries["spent"])
    entries["spent"] = most[photos]


def _within(spent: NDArray[np.float64], budget: float) -> NDArray[np.bool_]:
    return spent <= budget * (1 + ROUNDING)
