"""Masked lanes inside TenSEAL's BFV ciphertexts, which add exactly."""

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from secure_fl.aggregation.fixed_point import Lanes
from secure_fl.aggregation.totals import Packed
from secure_fl.errors import FormatError, SecureFLError

SLOTS = 4096
MODULUS_BITS = [54, 54]  # 128-bit security allows 109 bits at this degree; SEAL checks it
PLAIN_MODULUS = 1_099_511_480_321  # a 40-bit prime that is 1 modulo 2 × SLOTS
# The members' signed lanes and one correction stay within half the plain modulus. Their noise,
# at most 22 each, also stays under the 2¹³ that decryption allows.
MAX_MEMBERS = 250
_MAX_CIPHERTEXT_BYTES = 17 * SLOTS


def _tenseal() -> ModuleType:
    try:
        import tenseal
    except ImportError as error:
        raise SecureFLError(
            "Encrypted mode needs TenSEAL: run `pip install tenseal`, or use --aggregation masked."
        ) from error
    module: ModuleType = tenseal
    return module


def check(members: int) -> None:
    """Raise unless this machine can take part in an encrypted sum of so many members."""
    _tenseal()
    if members > MAX_MEMBERS:
        raise SecureFLError(
            f"Encrypted mode holds {MAX_MEMBERS} members at most: use --aggregation masked."
        )


def _new_context() -> Any:
    tenseal = _tenseal()
    return tenseal.context(
        tenseal.SCHEME_TYPE.BFV,
        poly_modulus_degree=SLOTS,
        plain_modulus=PLAIN_MODULUS,
        coeff_mod_bit_sizes=MODULUS_BITS,
        encryption_type=tenseal.ENCRYPTION_TYPE.SYMMETRIC,
        n_threads=1,
    )


def _rows(lanes: Lanes) -> Iterator[list[int]]:
    for start in range(0, len(lanes), SLOTS):
        yield lanes[start : start + SLOTS].view(np.int32).tolist()


def _load(context: Any, vector: Sequence[bytes], length: int) -> list[Any]:
    sizes = [min(SLOTS, length - start) for start in range(0, length, SLOTS)]
    if len(vector) != len(sizes) or not all(0 < len(p) <= _MAX_CIPHERTEXT_BYTES for p in vector):
        raise FormatError("An encrypted vector does not have the plan's length.")
    try:
        rows = [_tenseal().bfv_vector_from(context, part) for part in vector]
    except (ValueError, RuntimeError) as error:
        raise FormatError("A ciphertext is damaged.") from error
    if [(row.size(), len(row.ciphertext())) for row in rows] != [(size, 1) for size in sizes]:
        raise FormatError("A ciphertext does not have the plan's length.")
    return rows


def new_key() -> bytes:
    key: bytes = _new_context().serialize(
        save_public_key=False, save_secret_key=True, save_galois_keys=False, save_relin_keys=False
    )
    return key


def encrypt(key: bytes, lanes: Lanes) -> Packed:
    tenseal = _tenseal()
    context = tenseal.context_from(key, n_threads=1)
    # The Python wrapper would copy each row four more times, for a third of the whole cost.
    native = tenseal._ts_cpp.BFVVector
    return tuple(native(context.data, row).serialize() for row in _rows(lanes))


def decrypt(key: bytes, vector: Sequence[bytes], length: int) -> Lanes:
    rows = _load(_tenseal().context_from(key, n_threads=1), vector, length)
    return np.concatenate([np.fromiter(row.decrypt(), np.int64).astype(np.uint32) for row in rows])


class EncryptedTotal:
    """Adding needs only the public parameters, so the coordinator is given no key at all."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._context = _new_context()
        self._rows: list[Any] = []

    def add(self, vector: Sequence[bytes]) -> None:
        rows = _load(self._context, vector, self._length)
        try:
            for row, total in zip(rows, self._rows, strict=False):  # the first upload meets none
                row.add_(total)
        except (ValueError, RuntimeError) as error:
            raise FormatError("A ciphertext can't be added to the others.") from error
        self._rows = rows

    def correct(self, lanes: Lanes) -> None:
        for total, row in zip(self._rows, _rows(lanes), strict=True):
            total.data += row

    def pack(self) -> Packed:
        return tuple(row.serialize() for row in self._rows)
