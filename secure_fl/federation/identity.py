"""Long-lived Ed25519 keys."""

import secrets

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from secure_fl.errors import SecureFLError
from secure_fl.record import digest


class SignatureError(SecureFLError):
    """A signature is not the named key's, or not for this content."""


class Identity:
    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self._key = Ed25519PrivateKey.from_private_bytes(secret)
        self.public = self._key.public_key().public_bytes_raw()

    @classmethod
    def generate(cls) -> "Identity":
        return cls(secrets.token_bytes(32))

    def sign(self, purpose: str, content: bytes) -> bytes:
        """The purpose keeps a signature from standing for anything else."""
        return self._key.sign(digest("secure-fl", purpose, content))


def verify(public: bytes, signature: bytes, purpose: str, content: bytes) -> None:
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(
            signature, digest("secure-fl", purpose, content)
        )
    except (InvalidSignature, ValueError) as error:
        raise SignatureError(f"The signature on this {purpose} is not valid.") from error
