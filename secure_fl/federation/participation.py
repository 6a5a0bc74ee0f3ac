"""One member's part in one run. Whatever it sends, it has first written down."""

from typing import Any

from secure_fl.aggregation import totals
from secure_fl.federation import masking, messages, outcome
from secure_fl.federation.charter import Charter
from secure_fl.federation.cohort import Cohort, Pairs
from secure_fl.federation.contribution import Contributor
from secure_fl.federation.encryption import RunKey, make_key
from secure_fl.federation.messages import Answer, Code, RefusedError, Reply, Roster, SealedKey
from secure_fl.federation.policy import Policy
from secure_fl.federation.selection import Selector
from secure_fl.federation.trail import Attempt, Joined, Trail
from secure_fl.record import digest
from secure_fl.storage import Store
from secure_fl.training.recipe import Recipe

TRAIL, ANSWER = "run-trail", "run-answer"


class Participation:
    def __init__(
        self, joined: Joined, charter: Charter, recipe: Recipe, selector: Selector, store: Store
    ) -> None:
        self.joined, self.recipe = joined, recipe
        self.plan, self.id = joined.plan, joined.plan.digest()
        self._charter, self._selector, self._store = charter, selector, store
        self._name = joined.hello.hello.member
        self._contributor = Contributor(joined, recipe, selector)
        self._met: tuple[Roster, Cohort, Pairs] | None = None

    def answer(self, request: messages.RunRequest, request_id: bytes, policy: Policy) -> Answer:
        if isinstance(request, messages.UploadRequest):
            policy.check(self.plan, self.recipe.steps)  # a yes can be taken back
        trail = Trail.from_store(self._store, TRAIL)
        if trail is None or trail.plan != self.id:
            trail = Trail(plan=self.id)
        if trail.answered == request_id:
            stored = Reply.from_store(self._store, ANSWER)
            if stored and stored.request == request_id:
                return stored.answer
        match request:
            case messages.KeyRequest():
                return self._make_key(request, request_id, trail)
            case messages.UploadRequest():
                return self._upload(request, request_id, trail, policy)
            case messages.OpenRequest():
                return self._release(request, trail)
            case messages.FinishRequest():
                return self._finish(request, request_id, trail)

    def _make_key(self, request: messages.KeyRequest, request_id: bytes, trail: Trail) -> Answer:
        if not self.plan.encrypted or trail.key:
            raise RefusedError(Code.RULES, "Only an encrypted run has a key, and only one.")
        key = make_key(*self._meet(trail, request.roster))
        return self._keep(request_id, key, trail, roster=request.roster)

    def _upload(
        self, request: messages.UploadRequest, request_id: bytes, trail: Trail, policy: Policy
    ) -> Answer:
        step, members, latest = request.step, request.members, trail.uploaded
        if latest and (step, request.attempt) <= (latest.step, latest.number):
            raise RefusedError(Code.STALE, "This attempt is over.")
        if step <= trail.released:
            raise RefusedError(Code.STALE, "This step has had its one release.")
        cohort, pairs = self._meet(trail, request.roster)
        if (
            step >= len(self.recipe.steps)
            or members != tuple(sorted(set(members) & set(cohort.names)))
            or self._name not in members
            or len(members) < cohort.threshold
        ):
            raise RefusedError(Code.RULES, "The step is not the plan's, or has too few members.")
        key = RunKey(request.key, cohort, pairs) if self.plan.encrypted else None
        trail = self._pin(trail, request.roster, request.key)

        broadcast = key.unseal("broadcast", step, request.broadcast) if key else request.broadcast
        shown = digest(broadcast, request.crops, request.key and request.key.digest())
        context = digest(cohort.run, step, request.attempt, members, shown)
        values = self._contributor.term(request, broadcast, cohort, policy)
        lanes = self.plan.encoding(self.recipe.steps[step]).encode(values)
        commitment, boxes = masking.mask(lanes, pairs, members, cohort.threshold, context)
        vector = key.bfv.encrypt(lanes) if key else totals.pack(lanes)
        upload = messages.Upload(vector=vector, commitment=commitment, boxes=boxes)
        attempt = Attempt(step=step, number=request.attempt, members=members, context=context)
        return self._keep(request_id, upload, trail, uploaded=attempt)

    def _release(self, request: messages.OpenRequest, trail: Trail) -> Answer:
        latest = trail.uploaded
        if latest is None or (request.step, request.attempt) != (latest.step, latest.number):
            raise RefusedError(Code.STALE, "Only the latest upload can be opened.")
        _, pairs = self._meet(trail, trail.roster)
        release = masking.release(request.boxes, pairs, latest.members, latest.context)
        # From here on the step takes no other attempt, so it gets no other release.
        self._write(trail, released=request.step)
        if self.plan.exact(self.recipe.steps[request.step]):
            self._selector.history = self._selector.history.release(request.attempt)
        self._contributor.forget()
        return release

    def _finish(self, request: messages.FinishRequest, request_id: bytes, trail: Trail) -> Answer:
        step = request.step
        if step <= trail.decrypted:
            raise RefusedError(Code.STALE, "This step has had its one decryption.")
        if not (self.plan.encrypted and trail.key) or step >= len(self.recipe.steps):
            raise RefusedError(Code.RULES, "There is nothing to decrypt at this step.")
        key = RunKey(trail.key, *self._meet(trail, trail.roster))
        state = key.unseal("state", step, request.state)
        encoding = self.plan.encoding(self.recipe.steps[step])
        try:
            total = encoding.decode(key.bfv.decrypt(request.total, encoding.length))
            result = key.seal(outcome.after(self.recipe, step, state, total))
            return self._keep(request_id, result, trail, decrypted=step)
        except Exception as error:
            # Whether crafted ciphertexts decrypt would spell out the key, so there is no retry.
            self._selector.history = self._selector.history.leave(self.id)
            raise RefusedError(Code.ABORTED, f"The encrypted sum failed: {error}") from error

    def _meet(self, trail: Trail, roster: Roster) -> tuple[Cohort, Pairs]:
        if self.joined.hello not in roster or trail.roster not in ((), roster):
            raise RefusedError(Code.RULES, "This is not the cohort that the member joined.")
        if self._met is None or self._met[0] != roster:
            cohort = Cohort(self._charter, self.plan, roster)
            self._met = (roster, cohort, Pairs(cohort, self._name, self.joined.secret))
        return self._met[1:]

    def _pin(self, trail: Trail, roster: Roster, key: SealedKey | None) -> Trail:
        """Hold the coordinator to this cohort and key, before any photo is put on record."""
        if trail.key not in (None, key):
            raise RefusedError(Code.RULES, "This is not the key that the run began with.")
        if (trail.roster, trail.key) == (roster, key):
            return trail
        return self._write(trail, roster=roster, key=key)

    def _keep(self, request_id: bytes, answer: Answer, trail: Trail, **changes: Any) -> Answer:
        """Store an answer for a redelivery. Until the trail names it, it counts as never made."""
        self._store[ANSWER] = Reply(request=request_id, answer=answer).to_bytes()
        self._write(trail, answered=request_id, **changes)
        return answer

    def _write(self, trail: Trail, **changes: Any) -> Trail:
        trail = trail.replace(**changes)
        self._store[TRAIL] = trail.to_bytes()
        return trail
