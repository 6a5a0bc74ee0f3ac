"""Secrets that open a case or keep an expert signed in. Only their hashes are stored."""

import hashlib
import secrets


def new_token() -> str:
    return secrets.token_urlsafe(18)


def hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
