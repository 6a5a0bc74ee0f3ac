"""One member's part in one run. Whatever it sends, it has first written down."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from secure_fl import energy
from secure_fl.aggregation import bfv, totals
from secure_fl.aggregation.fixed_point import Tensors
from secure_fl.federation import masking, outcome
from secure_fl.federation.charter import Charter
from secure_fl.federation.cohort import Cohort, Pairs
from secure_fl.federation.encryption import RunKey, make_key
from secure_fl.federation.messages import (
    Code,
    FinishRequest,
    KeyRequest,
    OpenRequest,
    Outcome,
    RefusedError,
    Release,
    SealedKey,
    SignedHello,
    Upload,
    UploadRequest,
)
from secure_fl.federation.plan import ENERGY, MAX_JOULES, Plan
from secure_fl.federation.policy import Policy
from secure_fl.federation.selection import Choice, Selector
from secure_fl.privacy.noise import gaussian
from secure_fl.record import Digest, Record, digest
from secure_fl.storage import Store
from secure_fl.training.recipe import Holdings, Recipe


class Joined(Record):
    plan: Plan
    secret: Digest  # X25519
    hello: SignedHello
    choice: Choice


class _Memo(Record):
    """Only the latest of each kind is stored, and it counts only in its own run."""

    plan: Digest


class _Pinned(_Memo):
    roster: tuple[SignedHello, ...]
    key: SealedKey | None = None


class _Made(_Memo):
    key: SealedKey


class _Uploaded(_Memo):
    request: Digest
    step: int
    attempt: int
    members: tuple[str, ...]
    context: Digest
    upload: Upload


class _Released(_Memo):
    step: int


class _Decrypted(_Memo):
    request: Digest
    step: int
    outcome: Outcome


M = TypeVar("M", bound=_Memo)


class Participation:
    def __init__(
        self, joined: Joined, charter: Charter, recipe: Recipe, selector: Selector, store: Store
    ) -> None:
        self.joined, self.recipe = joined, recipe
        self.plan, self.id = joined.plan, joined.plan.digest()
        self._charter, self._selector, self._store = charter, selector, store
        self._name = joined.hello.hello.member
        self._met: tuple[Sequence[SignedHello], Cohort, Pairs] | None = None
        self._cached: tuple[object, Tensors] | None = None

    def make_key(self, request: KeyRequest) -> SealedKey:
        if not self.plan.encrypted:
            raise RefusedError(Code.RULES, "Only an encrypted run has a key.")
        cohort, pairs = self._meet(request.roster)
        if (made := self._recall(_Made)) is None:
            self._write(made := _Made(plan=self.id, key=make_key(cohort, pairs)))
        return made.key

    def upload(self, request: UploadRequest, request_id: bytes, policy: Policy) -> Upload:
        if earlier := self._recall(_Uploaded):
            if earlier.request == request_id:
                return earlier.upload
            if (request.step, request.attempt) <= (earlier.step, earlier.attempt):
                raise RefusedError(Code.STALE, "This attempt is over.")
        if (released := self._recall(_Released)) and request.step <= released.step:
            raise RefusedError(Code.STALE, "This step has had its one release.")
        cohort, pairs = self._meet(request.roster, request.key)
        members = request.members
        if (
            request.step >= len(self.recipe.steps)
            or members != tuple(sorted(set(members) & set(cohort.names)))
            or self._name not in members
            or len(members) < cohort.threshold
        ):
            raise RefusedError(Code.RULES, "The step is not the plan's, or has too few members.")

        key = RunKey(request.key, cohort, pairs) if self.plan.encrypted else None
        broadcast = request.broadcast
        if key:
            broadcast = key.unseal("broadcast", request.step, broadcast)
        shown = digest(broadcast, request.crops, request.key and request.key.digest())
        context = digest(cohort.run, request.step, request.attempt, members, shown)
        values = self._values(request, broadcast, cohort, policy)
        lanes = self.plan.encoding(self.recipe.steps[request.step]).encode(values)
        commitment, boxes = masking.mask(lanes, pairs, members, cohort.threshold, context)
        vector = bfv.encrypt(key.bfv, lanes) if key else totals.pack(lanes)
        upload = Upload(vector=vector, commitment=commitment, boxes=boxes)
        self._write(
            _Uploaded(
                plan=self.id,
                request=request_id,
                step=request.step,
                attempt=request.attempt,
                members=members,
                context=context,
                upload=upload,
            )
        )
        return upload

    def release(self, request: OpenRequest) -> Release:
        uploaded, pinned = self._recall(_Uploaded), self._recall(_Pinned)
        if not (uploaded and pinned) or (
            (request.step, request.attempt) != (uploaded.step, uploaded.attempt)
        ):
            raise RefusedError(Code.STALE, "Only the latest upload can be opened.")
        _, pairs = self._meet(pinned.roster)
        release = masking.release(request.boxes, pairs, uploaded.members, uploaded.context)
        # From here on the step takes no other attempt, so it gets no other release.
        self._write(_Released(plan=self.id, step=request.step))
        if self.recipe.steps[request.step].exact and not self.plan.private:
            self._selector.history = self._selector.history.release(request.attempt)
        self._cached = None
        return release

    def finish(self, request: FinishRequest, request_id: bytes) -> Outcome:
        earlier, pinned = self._recall(_Decrypted), self._recall(_Pinned)
        if earlier and earlier.request == request_id:
            return earlier.outcome
        if earlier and request.step <= earlier.step:
            raise RefusedError(Code.STALE, "This step has had its one decryption.")
        if not (self.plan.encrypted and pinned) or request.step >= len(self.recipe.steps):
            raise RefusedError(Code.RULES, "There is nothing to decrypt at this step.")
        key = RunKey(pinned.key, *self._meet(pinned.roster))
        state = key.unseal("state", request.step, request.state)
        encoding = self.plan.encoding(self.recipe.steps[request.step])
        try:
            total = encoding.decode(bfv.decrypt(key.bfv, request.total, encoding.length))
            result = key.seal(outcome.after(self.recipe, request.step, state, total))
            done = _Decrypted(plan=self.id, request=request_id, step=request.step, outcome=result)
            self._write(done)
        except Exception as error:
            # Whether crafted ciphertexts decrypt would spell out the key, so there is no retry.
            self._selector.history = self._selector.history.leave(self.id)
            raise RefusedError(Code.ABORTED, f"The encrypted sum failed: {error}") from error
        return result

    def _values(
        self, request: UploadRequest, broadcast: bytes, cohort: Cohort, policy: Policy
    ) -> Tensors:
        step, choice = self.recipe.steps[request.step], self.joined.choice
        if self.plan.private:
            photos = self._selector.charge(request, step, choice, policy)
            clean = self._contribute(request.step, broadcast, photos)
            honest = 1 if policy.trust_nobody else len(request.members) - self._charter.colluders
            noised = {
                name: clean[name] + gaussian(block.shape, block.noise / math.sqrt(honest))
                for name, block in step.layout.items()
            }
            return noised | {ENERGY: np.zeros(())}  # work done would count the photos

        verdict = cohort.judge(step, request.members, request.crops)
        if not verdict.holders:
            raise RefusedError(Code.RULES, " ".join(verdict.left_out) or "The sum has no crop.")
        history = self._selector.history
        if step.exact:
            history = self._selector.settled(self.id, self._name, cohort)
        photos, snapshots = self._selector.take(step, choice, verdict, history)
        values = self._contribute(request.step, broadcast, photos)
        if step.exact:
            history = history.upload(request, snapshots, verdict, cohort)
        self._selector.history = history.admit(snapshots)
        return values

    def _contribute(self, step: int, broadcast: bytes, photos: Holdings) -> Tensors:
        """A retry masks the same values again; nobody trains twice."""
        inputs = (step, digest(broadcast), photos)
        if self._cached is None or self._cached[0] != inputs:
            start = energy.joules()
            shown = {} if self.recipe.steps[step].exact else outcome.read_tensors(broadcast)
            values = self.recipe.contribute(step, shown, photos)
            spent = np.array(min(energy.joules() - start, MAX_JOULES))
            self._cached = (inputs, values | {ENERGY: spent})
        return self._cached[1]

    def _meet(
        self, roster: tuple[SignedHello, ...], key: SealedKey | None = None
    ) -> tuple[Cohort, Pairs]:
        """Verify the cohort, and hold the coordinator to the first cohort and key it showed."""
        pinned = self._recall(_Pinned)
        if self.joined.hello not in roster or (
            pinned and (pinned.roster != roster or (key and pinned.key and key != pinned.key))
        ):
            raise RefusedError(Code.RULES, "This is not the cohort that the member joined.")
        if self._met is None or self._met[0] != roster:
            cohort = Cohort(self._charter, self.plan, roster)
            self._met = (roster, cohort, Pairs(cohort, self._name, self.joined.secret))
        if pinned is None or (key and not pinned.key):
            self._write(_Pinned(plan=self.id, roster=roster, key=key))
        return self._met[1:]

    def _recall(self, kind: type[M]) -> M | None:
        data = self._store.get(_name(kind))
        memo = None if data is None else kind.from_bytes(data)
        return memo if memo and memo.plan == self.id else None

    def _write(self, memo: _Memo) -> None:
        self._store[_name(type(memo))] = memo.to_bytes()


def _name(kind: type[_Memo]) -> str:
    return "run" + kind.__name__.replace("_", "-").lower()
