"""Keys derived with HKDF-SHA-256, and the AES-256-CTR streams that mask a vector."""

from collections.abc import Iterable, Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from secure_fl.aggregation.fixed_point import Lanes

SEED_BYTES = 32
_CHUNK = 32_768  # lanes: every stream meets a chunk while it is still in the processor's cache
_TWO_BLOCKS = 8  # lanes
_ZEROS = memoryview(bytes(4 * _CHUNK))


def derive(secret: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), SEED_BYTES, salt=None, info=purpose).derive(secret)


def apply_masks(lanes: Lanes, *, add: Iterable[bytes] = (), subtract: Iterable[bytes] = ()) -> None:
    """Add or subtract each seed's stream, in place and modulo 2³²."""
    seeds = [*((np.add, seed) for seed in add), *((np.subtract, seed) for seed in subtract)]
    # A seed keys one stream only, so the counter can start at zero. GCM encrypts with the same
    # stream from its third block on, and OpenSSL has vector AES instructions for GCM alone.
    _apply(lanes[:_TWO_BLOCKS], seeds, modes.CTR(bytes(16)))
    _apply(lanes[_TWO_BLOCKS:], seeds, modes.GCM(bytes(12)))


def _apply(
    lanes: Lanes, seeds: Sequence[tuple[np.ufunc, bytes]], mode: modes.CTR | modes.GCM
) -> None:
    streams = [
        (operation, Cipher(algorithms.AES256(seed), mode).encryptor()) for operation, seed in seeds
    ]
    buffer = bytearray(4 * _CHUNK + 15)  # update_into asks for a block's worth of slack
    mask = np.frombuffer(buffer, "<u4", _CHUNK)
    for start in range(0, len(lanes), _CHUNK):
        chunk = lanes[start : start + _CHUNK]
        for operation, stream in streams:
            stream.update_into(_ZEROS[: chunk.nbytes], buffer)
            operation(chunk, mask[: len(chunk)], out=chunk)
