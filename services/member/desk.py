"""Answers the coordinator's requests under today's settings, and says what it is doing."""

import hashlib
from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache, partial

from secure_fl.errors import SecureFLError
from secure_fl.federation import messages
from secure_fl.federation.charter import Charter
from secure_fl.federation.member import Exchange, Member
from secure_fl.federation.messages import Code, RefusedError
from secure_fl.federation.plan import Plan
from secure_fl.photos.photo import Photo
from secure_fl.storage import StorageError
from secure_fl.training.recipes import build
from services.member.home import MemberHome, Question
from services.member.journal import Entry, Journal, named
from services.member.narrator import APPROVE, Narrator, explain
from services.wording import describe


class Desk:
    def __init__(
        self, home: MemberHome, narrator: Narrator, photos: Callable[[], Sequence[Photo]]
    ) -> None:
        self.journal = home.recall(Journal) or Journal()
        self._home, self._narrator, self._photos = home, narrator, photos
        self._build = lru_cache(1)(partial(build, progress=narrator.progress))
        self._member: Member | None = None
        self._forecast: tuple[Plan, str] | None = None

    def answer(self, request: bytes) -> tuple[bytes, bool]:
        """The reply, and whether it is a refusal."""
        if member := self._seated():
            reply, exchange = member.handle(request), member.latest
        else:
            problem = RefusedError(Code.CHARTER, "A run waits for you to approve the charter.")
            refusal = messages.Refusal(code=problem.code)
            exchange = Exchange(answer=refusal, problem=problem)
            reply = messages.Reply(
                request=hashlib.sha256(request).digest(), answer=refusal
            ).to_bytes()
        try:
            self._tell(exchange, len(reply), len(request))
        except StorageError as error:
            self._narrator.say(str(error))
        return reply, exchange.problem is not None

    def _seated(self) -> Member | None:
        home = self._home
        charter, identity = home.recall(Charter), home.identity
        if not charter or identity.public not in charter.keys.values():
            return None
        if not self._member or self._member.charter != charter:
            self._member = Member(
                identity, charter, home.policy, self._photos, home.store, self._build
            )
        self._member.policy = home.policy
        return self._member

    def _tell(self, exchange: Exchange, sent: int, received: int) -> None:
        request, problem = exchange.request, exchange.problem
        run = self._member.run if self._member and not problem else None
        plan = request.plan if isinstance(request, messages.Invite) else run and run.plan
        if plan and isinstance(problem, RefusedError) and problem.code == Code.APPROVAL:
            lines = (f"A run asks for your yes: {describe(plan)}.", self._cost(plan), str(problem))
            self._narrator.say(" ".join((*lines, APPROVE)))
            self._home.keep(Question(plan=plan.digest(), lines=lines))
        elif problem:
            self._narrator.say(f"Not taking part for now. {explain(problem)}")
        elif plan and isinstance(request, messages.Invite):
            self._home.drop(Question)
            self._narrator.turn(f"Joining a run: {describe(plan)}. {self._cost(plan)}")
        elif run and isinstance(request, messages.UploadRequest):
            steps = run.recipe.steps
            title, what = steps[request.step].title, named("upload", run.plan.encrypted)
            self._narrator.say(
                f"Step {request.step + 1} of {len(steps)}. {title}: sending a {what}."
            )

        assert exchange.answer
        entry = Entry(
            plan=plan.digest().hex() if plan else "",
            date=date.today().isoformat(),
            description=describe(plan) if plan else "requests that were refused",
        )
        self.journal = self.journal.add(entry, exchange.answer.kind, sent, received)
        self._home.keep(self.journal)

    def _cost(self, plan: Plan) -> str:
        from services.member.appraisal import forecast  # it needs torch; an idle member doesn't

        if not self._forecast or self._forecast[0] != plan:
            try:
                assert self._member
                photos = len(self._member.selector.holdings().training)
                cost = forecast(plan, self._build(plan.settings), photos, self.journal.upload_rate)
            except SecureFLError as error:
                return explain(error)
            self._forecast = plan, cost
        return self._forecast[1]
