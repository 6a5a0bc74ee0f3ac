"""Authenticated encryption, with AES-256-GCM, of what passes through the coordinator."""

import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from secure_fl.errors import SecureFLError

_NONCE_BYTES = 12
OVERHEAD = _NONCE_BYTES + 16


class BoxError(SecureFLError):
    """A box was altered, or was sealed for another member, step or run."""


def seal(key: bytes, content: bytes) -> bytes:
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, content, None)


def unseal(key: bytes, box: bytes) -> bytes:
    try:
        return AESGCM(key).decrypt(box[:_NONCE_BYTES], box[_NONCE_BYTES:], None)
    except (InvalidTag, ValueError) as error:
        raise BoxError("A sealed message does not belong to this step of this run.") from error
