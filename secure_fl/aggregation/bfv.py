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


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _load_row(context: Any, part: bytes, size: int) -> Any:
    # TenSEAL trusts the sizes in its protobuf, and reads past its buffers when they are wrong.
    # So a part must be framed as TenSEAL frames it: one size, then one ciphertext to its end.
    head = b"\x0a" + _varint(len(_varint(size))) + _varint(size) + b"\x12"
    rest = len(part) - len(head) - 3  # a ciphertext's length takes three bytes
    if not (2**14 <= rest <= _MAX_CIPHERTEXT_BYTES and part.startswith(head + _varint(rest))):
        raise FormatError("A ciphertext does not have the plan's length.")
    try:
        row = _tenseal().bfv_vector_from(context, part)
    except (ValueError, RuntimeError) as error:
        raise FormatError("A ciphertext is damaged.") from error
    (ciphertext,) = row.ciphertext()
    if ciphertext.size() != 2 or ciphertext.is_ntt_form() or ciphertext.is_transparent():
        raise FormatError("A ciphertext is not of a kind that can be added.")
    return row


def _load(context: Any, vector: Sequence[bytes], length: int) -> list[Any]:
    sizes = [min(SLOTS, length - start) for start in range(0, length, SLOTS)]
    if len(vector) != len(sizes):
        raise FormatError("An encrypted vector does not have the plan's length.")
    return [_load_row(context, part, size) for part, size in zip(vector, sizes, strict=True)]


def new_key() -> bytes:
    key: bytes = _new_context().serialize(
        save_public_key=False, save_secret_key=True, save_galois_keys=False, save_relin_keys=False
    )
    return key


class Key:
    def __init__(self, secret: bytes) -> None:
        self._context = _tenseal().context_from(secret, n_threads=1)

    def encrypt(self, lanes: Lanes) -> Packed:
        # The Python wrapper would copy each row four more times, for a third of the whole cost.
        native = _tenseal()._ts_cpp.BFVVector
        return tuple(native(self._context.data, row).serialize() for row in _rows(lanes))

    def decrypt(self, vector: Sequence[bytes], length: int) -> Lanes:
        rows = (row.decrypt() for row in _load(self._context, vector, length))
        return np.concatenate([np.fromiter(row, np.int64).astype(np.uint32) for row in rows])


class EncryptedTotal:
    """Like `MaskedTotal`. Adding needs only the public parameters, so it is given no key."""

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
