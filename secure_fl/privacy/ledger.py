"""What each of a member's photos has spent, in μ².

Whether a photo can pay depends on its own spending alone, so leaving it out says nothing about
the others.
"""

import hashlib
from collections.abc import Collection
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.privacy.accounting import cost_of, epsilon_of
from secure_fl.record import Record
from secure_fl.storage import Store

NAME = "privacy-ledger"
ROUNDING = 1e-9  # the steps of a run add up to its cost only this nearly

# Eight bytes of a digest name a photo. Were two to share them, each would pay for both.
_ENTRY = np.dtype([("photo", "<u8"), ("spent", "<f8"), ("paid", "?")])


class LedgerError(SecureFLError):
    """The ledger can't be read, so nothing may be spent."""


class Spending(Record):
    """The ledger in brief, in terms of ε."""

    budget: float
    photos: int  # that have spent anything, deleted ones too
    exhausted: int  # that have no budget left
    most: float  # spent by any one photo
    median: float
    affordable: float  # the largest ε of one more run in which every photo can take part


class _Book(Record):
    step: bytes  # the latest, to which the entries' `paid` refers
    entries: bytes  # sorted by photo


class Ledger:
    """Photos are named by their 32-byte digests. Costs and budgets are in μ²."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def spent(self, photos: Collection[bytes]) -> NDArray[np.float64]:
        entries, places = _enter(self._read()[1], photos)
        return entries["spent"][places]

    def affordable(self, photos: Collection[bytes], cost: float, budget: float) -> set[bytes]:
        """The photos that could pay `cost` more."""
        return set(compress(photos, _within(self.spent(photos) + cost, budget)))

    def debit(
        self, step: bytes, photos: Collection[bytes], cost: float, budget: float
    ) -> set[bytes]:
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
            book = _Book(step=step, entries=entries[entries["spent"] > 0].tobytes()).to_bytes()
            self._store[NAME] = hashlib.sha256(book).digest() + book
        return set(compress(photos, entries["paid"][places]))

    def summary(self, *, epsilon: float, delta: float) -> Spending:
        """Where the photos stand against a lifetime budget of (ε, δ)."""
        spent, budget = self._read()[1]["spent"], cost_of(epsilon, delta)
        most = spent.max(initial=0)
        return Spending(
            budget=epsilon,
            photos=len(spent),
            exhausted=int((spent >= budget * (1 - ROUNDING)).sum()),
            most=epsilon_of(most, delta),
            median=epsilon_of(np.median(spent) if len(spent) else 0, delta),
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
        return book.step, np.frombuffer(book.entries, _ENTRY)


def _enter(
    entries: NDArray[np.void], photos: Collection[bytes]
) -> tuple[NDArray[np.void], NDArray[np.intp]]:
    """A copy of the entries with a blank one for each new photo, and each photo's place in it."""
    names = np.frombuffer(b"".join(photo[:8] for photo in photos), "<u8")
    everyone, places = np.unique(np.concatenate([entries["photo"], names]), return_inverse=True)
    merged = np.zeros(len(everyone), _ENTRY)
    merged["photo"] = everyone
    merged[places[: len(entries)]] = entries
    return merged, places[len(entries) :]


def _within(spent: NDArray[np.float64], budget: float) -> NDArray[np.bool_]:
    return spent <= budget * (1 + ROUNDING)
