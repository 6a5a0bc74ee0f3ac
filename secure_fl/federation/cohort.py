"""The members of one run, once their Hellos are verified, and the keys that they share."""

from collections.abc import Sequence
from functools import cached_property

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from secure_fl.aggregation.masks import derive
from secure_fl.federation.charter import Charter
from secure_fl.federation.freshness import Verdict, is_cleared, judge
from secure_fl.federation.identity import verify
from secure_fl.federation.messages import Code, Offer, RefusedError, SignedHello
from secure_fl.federation.plan import Plan
from secure_fl.record import digest
from secure_fl.training.recipe import Step


class Cohort:
    def __init__(self, charter: Charter, plan: Plan, unverified: Sequence[SignedHello]) -> None:
        keys, expected = charter.keys, (charter.digest(), plan.digest())
        for signed in unverified:
            hello = signed.hello
            if hello.member not in keys or (hello.charter, hello.plan) != expected:
                raise RefusedError(Code.RULES, "A Hello is not from this charter and plan.")
            verify(keys[hello.member], signed.signature, "hello", hello.to_bytes())
        self.charter, self._plan = charter, plan
        self.hellos = {signed.hello.member: signed.hello for signed in unverified}
        if not len(self.hellos) == len(unverified) <= plan.settings.members:
            raise RefusedError(Code.RULES, "The cohort repeats a member, or exceeds the plan.")
        self.names = tuple(sorted(self.hellos))
        self.run = digest(*(self.hellos[name].to_bytes() for name in self.names))
        self.threshold = charter.threshold(len(self.names))

    @cached_property
    def cleared(self) -> set[str]:
        """The members whose uploads to an earlier run are proved to have stayed shut."""
        hellos = self.hellos
        return {name for name in hellos if is_cleared(hellos[name].doubt, hellos, self.charter)}

    def judge(self, step: Step, members: Sequence[str], crops: Sequence[str]) -> Verdict:
        offered = {name: self._offers(name) for name in sorted(members)}
        crops = [crop for crop in self._plan.crop_names if crop in crops]
        return judge(crops, offered, self.charter, exact=self._plan.exact(step))

    def _offers(self, name: str) -> dict[str, Offer]:
        hello = self.hellos[name]
        offers = hello.doubt.offers if hello.doubt and name in self.cleared else hello.offers
        return {offer.crop: offer for offer in offers}


class Pairs:
    """One member's X25519 secret with each member of the cohort, itself included."""

    def __init__(self, cohort: Cohort, name: str, secret: bytes) -> None:
        key = X25519PrivateKey.from_private_bytes(secret)
        self.name = name
        try:
            self._secrets = {
                other: key.exchange(X25519PublicKey.from_public_bytes(hello.key))
                for other, hello in cohort.hellos.items()
            }
        except ValueError as error:  # a point of low order, whose secret everyone knows
            raise RefusedError(Code.RULES, "A Hello's key is not safe to use.") from error

    def mask(self, other: str, context: bytes) -> bytes:
        return derive(self._secrets[other], digest("mask", context))

    def sending(self, other: str, context: bytes) -> bytes:
        return derive(self._secrets[other], digest("box", context, self.name, other))

    def receiving(self, other: str, context: bytes) -> bytes:
        return derive(self._secrets[other], digest("box", context, other, self.name))
