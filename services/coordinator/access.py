"""Who is calling: the operator, a member, or a stranger."""

import base64
import hmac
import secrets
import time

from cryptography.fernet import Fernet, InvalidToken
from fastapi import HTTPException, Request

from secure_fl.federation.identity import SignatureError, verify
from secure_fl.record import digest
from services.calls import Refused
from services.connection import CHALLENGE, SIGN_IN, signed_challenge
from services.coordinator.home import CoordinatorHome
from services.coordinator.membership import Membership

SESSION_SECONDS = 12 * 3600
CHALLENGE_SECONDS = 3600


class Access:
    """`operator` and `member` are FastAPI dependencies."""

    def __init__(self, home: CoordinatorHome) -> None:
        self._home = home
        self._membership = Membership(home)
        self._seed = secrets.token_bytes(32)

    def sign_in(self, password: str) -> str:
        if not self._is_password(password.strip()):
            raise Refused(401, "Wrong password. `secure-fl coordinator password` shows it.")
        return self._tokens().encrypt(b"operator").decode()

    def operator(self, request: Request) -> None:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not self._is_password(token):
            try:
                self._tokens().decrypt(token.encode(), ttl=SESSION_SECONDS)
            except InvalidToken as error:
                raise Refused(401, "Sign in as the operator first.") from error

    def member(self, request: Request) -> str:
        """The caller's name. Its key is looked up each time, so a revocation bites at once."""
        period = int(time.monotonic() // CHALLENGE_SECONDS)
        current = [digest(self._seed, period - age).hex()[:32] for age in (0, 1)]
        try:
            proof = request.headers.get("Authorization", "").removeprefix("Member ")
            key, challenge, signature = proof.split(".")
            if challenge not in current:
                raise SignatureError("The challenge is old.")
            content = signed_challenge(self._home.anchor.key, challenge)
            verify(bytes.fromhex(key), bytes.fromhex(signature), SIGN_IN, content)
        except (ValueError, SignatureError) as error:
            headers = {CHALLENGE: f'Member challenge="{current[0]}"'}
            raise HTTPException(401, "This is for members only.", headers) from error
        return self._membership.holder(key)

    def insider(self, request: Request) -> None:
        if request.headers.get("Authorization", "").startswith("Bearer "):
            self.operator(request)
        else:
            self.member(request)

    def _is_password(self, text: str) -> bool:
        return hmac.compare_digest(text.encode(errors="replace"), self._home.password.encode())

    def _tokens(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(digest("sessions", self._home.password)))
