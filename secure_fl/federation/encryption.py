"""A member's side of encrypted mode: one key a run, which the coordinator only relays."""

import secrets

from secure_fl.aggregation import bfv
from secure_fl.aggregation.boxes import seal, unseal
from secure_fl.aggregation.masks import SEED_BYTES, derive
from secure_fl.federation.cohort import Cohort, Pairs
from secure_fl.federation.messages import Code, Outcome, RefusedError, SealedKey
from secure_fl.record import digest


def make_key(cohort: Cohort, pairs: Pairs) -> SealedKey:
    secret = secrets.token_bytes(SEED_BYTES)
    return SealedKey(
        maker=pairs.name,
        boxes={name: seal(pairs.sending(name, cohort.run), secret) for name in cohort.names},
        bfv=seal(derive(secret, digest("bfv", cohort.run)), bfv.new_key()),
    )


class RunKey:
    def __init__(self, sealed: SealedKey | None, cohort: Cohort, pairs: Pairs) -> None:
        if sealed is None or sealed.maker not in cohort.names:
            raise RefusedError(Code.RULES, "An encrypted run needs a key from one of its members.")
        box = sealed.boxes.get(pairs.name, b"")
        self._secret = unseal(pairs.receiving(sealed.maker, cohort.run), box)
        self._run = cohort.run
        self.bfv = bfv.Key(unseal(derive(self._secret, digest("bfv", cohort.run)), sealed.bfv))

    def seal(self, outcome: Outcome) -> Outcome:
        return outcome.replace(
            state=seal(self._key("state", outcome.step), outcome.state),
            broadcast=seal(self._key("broadcast", outcome.step), outcome.broadcast),
        )

    def unseal(self, what: str, step: int, data: bytes) -> bytes:
        """The first state comes from the coordinator, so it alone is not sealed."""
        return unseal(self._key(what, step), data) if step else data

    def _key(self, what: str, step: int | None) -> bytes:
        return derive(self._secret, digest(what, self._run, step))
