"""What a member writes down of the run that it is in, before it sends anything."""

from secure_fl.federation.messages import SealedKey, SignedHello
from secure_fl.federation.plan import Plan
from secure_fl.federation.selection import Choice
from secure_fl.record import Digest, Record


class Joined(Record):
    """Written once, with the Hello."""

    plan: Plan
    secret: Digest  # X25519
    hello: SignedHello
    choice: Choice


class Attempt(Record):
    step: int
    number: int
    members: tuple[str, ...]
    context: Digest


class Trail(Record):
    """What the member has been shown and has done since. The coordinator is held to it."""

    plan: Digest
    roster: tuple[SignedHello, ...] = ()  # the first that it was shown
    key: SealedKey | None = None  # likewise
    uploaded: Attempt | None = None  # the latest
    released: int = -1  # the latest step
    decrypted: int = -1  # likewise
    answered: Digest | None = None  # the latest request whose answer is stored
