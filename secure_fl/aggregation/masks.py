"""Keys derived with HKDF-SHA-256, and the AES-256-CTR streams that mask a vector."""

from collections.abc import Iterable

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from secure_fl.aggregation.fixed_point import Lanes

SEED_BYTES = 32
_CHUNK = 32_768  # lanes: every stream meets a chunk while it is still in the processor's cache
_ZEROS = memoryview(bytes(4 * _CHUNK))


def derive(secret: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), SEED_BYTES, salt=None, info=purpose).derive(secret)


def apply_masks(lanes: Lanes, *, add: Iterable[bytes] = (), subtract: Iterable[bytes] = ()) -> None:
    """Add or subtract each seed's stream, in place and modulo 2³²."""
    # A seed keys one stream only, so the nonce can be zero. GCM encrypts in counter mode from
    # block 2, and OpenSSL has vector AES instructions for GCM but not for plain CTR.
    streams = [
        (operation, Cipher(algorithms.AES256(seed), modes.GCM(bytes(12))).encryptor())
        for operation, seeds in ((np.add, add), (np.subtract, subtract))
        for seed in seeds
    ]
    buffer = bytearray(4 * _CHUNK + 15)  # update_into asks for a block's worth of slack
    mask = np.frombuffer(buffer, "<u4", _CHUNK)
    for start in range(0, len(lanes), _CHUNK):
        chunk = lanes[start : start + _CHUNK]
        for operation, stream in streams:
            stream.update_into(_ZEROS[: chunk.nbytes], buffer)
            operation(chunk, mask[: len(chunk)], out=chunk)
