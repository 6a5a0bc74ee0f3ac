"""A member, from request to reply. It trusts its charter and its policy, and nothing else."""

import hashlib
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from secure_fl.aggregation.boxes import BoxError
from secure_fl.errors import FormatError, SecureFLError
from secure_fl.federation import messages
from secure_fl.federation.charter import Charter
from secure_fl.federation.identity import Identity, SignatureError
from secure_fl.federation.messages import Answer, Code, RefusedError, Request
from secure_fl.federation.participation import Participation
from secure_fl.federation.plan import Plan
from secure_fl.federation.policy import Policy
from secure_fl.federation.selection import Selector
from secure_fl.federation.trail import Joined
from secure_fl.photos.classes import UnknownName
from secure_fl.photos.photo import Photo
from secure_fl.storage import Store
from secure_fl.training.recipe import Recipe
from secure_fl.training.recipes import build
from secure_fl.training.settings import Settings


@dataclass
class Exchange:
    """The latest request and its answer, for the member's own screen."""

    request: Request | None = None
    answer: Answer | None = None
    problem: Exception | None = None  # behind a refusal; it never leaves the member


class Member:
    def __init__(
        self,
        identity: Identity,
        charter: Charter,
        policy: Policy,
        photos: Callable[[], Sequence[Photo]],
        store: Store,
        recipes: Callable[[Settings], Recipe] = build,
    ) -> None:
        """`photos` is called at each invitation, and gives labels in the charter's spelling."""
        names = [seat.name for seat in charter.members if seat.key == identity.public]
        if not names:
            raise SecureFLError("The charter does not list this member's key: ask to be added.")
        self.name, self.charter, self.policy = names[0], charter, policy
        self.selector = Selector(photos, store)
        self.latest = Exchange()
        self._identity, self._store, self._recipes = identity, store, recipes
        self._run: Participation | None = None

    @property
    def run(self) -> Participation | None:
        """The run that the member joined last, under this charter."""
        joined = None if self._run else self._joined()
        if joined and joined.hello.hello.charter == self.charter.digest():
            self._run = self._participate(joined, self._recipes(joined.plan.settings))
        return self._run

    def handle(self, data: bytes) -> bytes:
        """Never raises: trouble becomes a fixed code, and `latest` keeps the details."""
        self.latest = exchange = Exchange()
        request_id = hashlib.sha256(data).digest()
        try:
            exchange.request = messages.parse_request(data)
            exchange.answer = self._answer(exchange.request, request_id)
        except Exception as error:
            exchange.problem = error
            exchange.answer = messages.Refusal(code=_code(error, exchange.request))
        return messages.Reply(request=request_id, answer=exchange.answer).to_bytes()

    def _answer(self, request: Request, request_id: bytes) -> Answer:
        if isinstance(request, messages.Invite):
            return self._join(request)
        run = self.run
        if run is None or run.id != request.plan or self.selector.history.has_left(run.id):
            raise RefusedError(Code.STALE, "The member is not in this run.")
        return run.answer(request, request_id, self.policy)

    def _join(self, invite: messages.Invite) -> messages.SignedHello:
        plan, earlier = invite.plan, self._joined()
        if invite.charter != self.charter.digest():
            raise RefusedError(Code.CHARTER, "The run is under another edition of the charter.")
        if self.selector.history.has_left(plan.digest()):
            raise RefusedError(Code.STALE, "The member has left this run.")
        if earlier and earlier.plan == plan:
            return earlier.hello
        recipe = self._accept(plan)
        choice = self.selector.choose(plan, recipe.steps, self.policy)
        if earlier:
            self.selector.history = self.selector.history.leave(earlier.plan.digest())
        offers, doubt = self.selector.offers(plan, choice)
        secret = secrets.token_bytes(32)
        hello = messages.Hello(
            member=self.name,
            charter=invite.charter,
            plan=plan.digest(),
            key=X25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw(),
            offers=offers,
            doubt=doubt,
            past=self.selector.history.past[-messages.REMEMBERED_RUNS :],
        )
        signature = self._identity.sign("hello", hello.to_bytes())
        signed = messages.SignedHello(hello=hello, signature=signature)
        joined = Joined(plan=plan, secret=secret, hello=signed, choice=choice)
        self._run = None
        self._store["run"] = joined.to_bytes()
        self._run = self._participate(joined, recipe)
        return signed

    def _accept(self, plan: Plan) -> Recipe:
        try:
            plan.check(self.charter)
            recipe = self._recipes(plan.settings)
            steps = recipe.steps
        except SecureFLError as error:
            raise RefusedError(Code.PLAN, str(error)) from error
        self.policy.check(plan, steps)
        return recipe

    def _joined(self) -> Joined | None:
        return Joined.from_store(self._store, "run")

    def _participate(self, joined: Joined, recipe: Recipe) -> Participation:
        return Participation(joined, self.charter, recipe, self.selector, self._store)


def _code(error: Exception, request: Request | None) -> Code:
    if isinstance(error, RefusedError):
        return error.code
    if isinstance(error, BoxError | SignatureError):
        return Code.RULES
    if isinstance(error, UnknownName):
        return Code.CLASSES
    return Code.MALFORMED if request is None and isinstance(error, FormatError) else Code.FAILED
