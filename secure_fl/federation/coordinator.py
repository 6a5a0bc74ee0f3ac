"""The coordinator of one run, from replies to requests. It keeps no clock: `deadline` is told."""

import hashlib
import math
import random
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from secure_fl.aggregation.bfv import EncryptedTotal
from secure_fl.aggregation.totals import MaskedTotal
from secure_fl.errors import FormatError, SecureFLError
from secure_fl.federation import masking, messages, outcome
from secure_fl.federation.charter import Charter
from secure_fl.federation.cohort import Cohort
from secure_fl.federation.messages import Answer, Code, Outcome
from secure_fl.federation.plan import Plan, PlanError
from secure_fl.federation.position import SAMPLE_VALUES, Position, Sample, Status
from secure_fl.storage import StorageError, Store
from secure_fl.training.recipe import Recipe, Step
from secure_fl.training.recipes import build
from secure_fl.training.report import Report
from secure_fl.training.settings import Settings

# Refusals that someone at the member can end, so they get the time that silence gets.
_PASSING = (Code.APPROVAL, Code.CHARTER, Code.PLAN, Code.CLASSES, Code.PHOTOS_CHANGED, Code.FAILED)
_CHANCES = 2  # for a member in one step, since each new attempt costs everyone an upload


class Coordinator:
    def __init__(
        self,
        charter: Charter,
        plan: Plan,
        store: Store,
        *,
        invited: Collection[str] | None = None,
        rival: bytes | None = None,
        recipes: Callable[[Settings], Recipe] = build,
    ) -> None:
        """Start the run, or resume it from a store that is this run's alone."""
        plan.check(charter)
        self.charter, self.plan, self.recipe = charter, plan, recipes(plan.settings)
        self.absent: set[str] = set()  # known to be offline, so not asked unless needed
        self._store = store
        self._met: Cohort | None = None
        self._misses = Counter[str]()  # requests of this step that each member let pass
        if (stored := store.get("position")) is not None:
            self._enter(Position.from_bytes(stored))
            return
        asked = tuple(sorted(charter.keys if invited is None else set(invited)))
        if strangers := set(asked) - charter.keys.keys():
            raise PlanError(f"{min(strangers)} is not in the charter.")
        if not charter.quorum <= len(asked) <= plan.settings.members:
            raise PlanError(f"A run needs at least {charter.quorum} members, not {len(asked)}.")
        first = outcome.before(self.recipe, 0, self.recipe.start(rival))
        crops = tuple(crop.name for crop in plan.settings.crops)
        self._position = Position(stage="hello", outcome=first, crops=crops, asked=asked)
        self._move()

    def requests(self) -> dict[str, bytes]:
        """What each awaited member must answer. Any of it may be sent any number of times."""
        return {name: self._requests[name] for name in self._missing}

    def receive(self, member: str, data: bytes) -> None:
        """Take a reply from the member that the transport vouches for. Late ones are dropped."""
        if member not in self._missing:
            return
        try:
            reply = messages.Reply.from_bytes(data)
            if reply.request != self._request_ids[member]:
                return
            self._take(member, reply.answer, len(data))
        except SecureFLError:
            self._refusals[member] = Code.MALFORMED
        if not self._missing or self._enough_shares():
            self._guarded(self._advance)
        elif all(self._refusals.get(name) not in (None, *_PASSING) for name in self._missing):
            self.deadline()

    def deadline(self) -> None:
        """Go on without the missing members if the rules allow it; otherwise keep waiting."""
        self._guarded(self._give_up_waiting)

    @property
    def finished(self) -> bool:
        return self._position.stage in ("done", "failed")

    @property
    def model(self) -> bytes | None:
        return self._position.outcome.model

    @property
    def report(self) -> Report:
        report = self._position.outcome.report
        return report.replace(notes=(*self._position.notes, *report.notes))

    @property
    def joules(self) -> float | None:
        """An estimate, over all members. A run with DP does not report it."""
        return None if self.plan.private else self._position.joules

    @property
    def sample(self) -> Sample:
        return self._position.sample

    @property
    def status(self) -> Status:
        at, steps = self._position, self.recipe.steps
        return Status(
            stage=at.stage,
            step=len(steps) if at.outcome.step is None else at.outcome.step,
            steps=len(steps),
            title=self._step.title,
            attempt=at.attempt,
            cohort=tuple(signed.hello.member for signed in at.roster),
            waiting_for={name: self._refusals.get(name) for name in self._missing},
            problem=at.failure or self._obstacle,
        )

    @property
    def _missing(self) -> list[str]:
        return [name for name in self._position.asked if name not in self._answers]

    @property
    def _index(self) -> int:
        step = self._position.outcome.step
        return len(self.recipe.steps) - 1 if step is None else step

    @property
    def _step(self) -> Step:
        return self.recipe.steps[self._index]

    @property
    def _cohort(self) -> Cohort:
        if self._met is None:
            self._met = Cohort(self.charter, self.plan, self._position.roster)
        return self._met

    def _guarded(self, transition: Callable[[], None]) -> None:
        try:
            transition()
        except StorageError:
            raise  # nothing has moved: the next deadline tries again
        except SecureFLError as error:
            self._move(stage="failed", asked=(), failure=str(error))

    def _move(self, **changes: Any) -> None:
        position = self._position.replace(**changes)
        self._store["position"] = position.to_bytes()
        self._enter(position)

    def _enter(self, position: Position) -> None:
        self._position = position
        self._answers: dict[str, Any] = {}
        self._refusals: dict[str, Code] = {}
        self._obstacle: str | None = None
        self._sample = Sample(title=self._step.title)
        if position.stage == "upload":
            self._total = self._new_total()
        shared = None if position.stage == "open" or not position.asked else self._request("")
        self._requests = {name: shared or self._request(name) for name in position.asked}
        ids = {data: hashlib.sha256(data).digest() for data in set(self._requests.values())}
        self._request_ids = {name: ids[data] for name, data in self._requests.items()}

    def _new_total(self) -> MaskedTotal | EncryptedTotal:
        length = self.plan.encoding(self._step).length
        return EncryptedTotal(length) if self.plan.encrypted else MaskedTotal(length)

    def _request(self, member: str) -> bytes:
        at, plan, step = self._position, self.plan.digest(), self._index
        request: messages.Request
        match at.stage:
            case "hello":
                request = messages.Invite(charter=self.charter.digest(), plan=self.plan)
            case "key":
                request = messages.KeyRequest(plan=plan, roster=at.roster)
            case "upload":
                request = messages.UploadRequest(
                    plan=plan,
                    roster=at.roster,
                    key=at.key,
                    step=step,
                    attempt=at.attempt,
                    members=at.members,
                    crops=at.crops,
                    broadcast=at.outcome.broadcast,
                )
            case "open":
                boxes = {sender: at.boxes[sender][member] for sender in at.members}
                request = messages.OpenRequest(
                    plan=plan, step=step, attempt=at.attempt, boxes=boxes
                )
            case _:
                state = at.outcome.state
                request = messages.FinishRequest(plan=plan, step=step, total=at.total, state=state)
        return request.to_bytes()

    def _take(self, member: str, answer: Answer, size: int) -> None:
        at = self._position
        match at.stage, answer:
            case _, messages.Refusal():
                self._refusals[member] = answer.code
                return
            case "hello", messages.SignedHello() if answer.hello.member == member:
                Cohort(self.charter, self.plan, [answer])
            case "key", messages.SealedKey() if answer.maker == member:
                pass
            case "upload", messages.Upload() if answer.boxes.keys() == set(at.members):
                self._total.add(answer.vector)
                self._sample.sizes[member] = size
                self._sample.received[member] = answer.vector[0][: 4 * SAMPLE_VALUES]
                answer = answer.replace(vector=())
            case "open", messages.Release() if len(answer.shares) == len(at.members):
                pass
            case "finish", Outcome() if self._leads_on(answer):
                pass
            case _:
                raise FormatError("The reply does not fit the request.")
        self._answers[member] = answer
        self._refusals.pop(member, None)

    def _leads_on(self, result: Outcome) -> bool:
        if result.step is None:
            return result.model is not None
        return self._index < result.step < len(self.recipe.steps)

    def _enough_shares(self) -> bool:
        return self._position.stage == "open" and len(self._answers) >= self._cohort.threshold

    def _advance(self) -> None:
        answers = dict(sorted(self._answers.items()))
        match self._position.stage:
            case "hello":
                self._form_cohort()
            case "key":
                self._begin(self._position.outcome, key=answers.popitem()[1])
            case "upload":
                self._move(
                    stage="open",
                    total=self._total.pack(),
                    commitments={name: upload.commitment for name, upload in answers.items()},
                    boxes={name: upload.boxes for name, upload in answers.items()},
                    sample=self._sample,
                )
            case "open":
                self._open()
            case "finish":
                self._begin(answers.popitem()[1])

    def _give_up_waiting(self) -> None:
        at = self._position
        if not self._missing or self._enough_shares():
            self._advance()
        elif at.stage == "hello":
            self._form_cohort()
        elif at.stage == "upload":
            self._retry()
        elif at.stage == "open":  # never another attempt: some shares may be out
            self._obstacle = f"{self._cohort.threshold} members must answer to open the sum."
        elif Code.ABORTED in self._refusals.values():
            raise SecureFLError(f"{at.asked[0]}: {Code.ABORTED.meaning}. Start the run again.")
        else:
            able = self._cohort.names if at.stage == "key" else at.members
            after = able.index(at.asked[0]) + 1
            if code := self._refusals.get(at.asked[0]):
                self._misses.update(at.asked)
                if self._misses.total() >= _CHANCES * len(able):
                    raise SecureFLError(f"No member could go on. {at.asked[0]}: {code.meaning}.")
            self._move(asked=self._one_of(able[after:] + able[:after]))

    def _one_of(self, members: Sequence[str]) -> tuple[str]:
        return (min(members, key=lambda name: name in self.absent),)

    def _form_cohort(self) -> None:
        roster = tuple(hello for _, hello in sorted(self._answers.items()))
        cohort = Cohort(self.charter, self.plan, roster)
        self._obstacle = self._hindrance(cohort, self._step, cohort.names)
        if self._obstacle and not self._missing:
            raise SecureFLError(self._obstacle)
        if self._obstacle:
            return
        self._met = cohort
        if self.plan.encrypted:
            self._move(stage="key", roster=roster, asked=self._one_of(cohort.names))
        else:
            self._begin(self._position.outcome, roster=roster)

    def _hindrance(self, cohort: Cohort, step: Step, members: Sequence[str]) -> str | None:
        if len(members) < cohort.threshold:
            return f"A sum needs {cohort.threshold} members, and {len(members)} have answered."
        verdict = cohort.judge(step, members, self._position.crops)
        return None if verdict.holders else verdict.left_out[0]

    def _begin(self, result: Outcome, **changes: Any) -> None:
        changes |= {"outcome": result, "joules": self._position.joules + result.joules}
        changes |= {"total": (), "commitments": {}, "boxes": {}}
        self._misses.clear()
        if result.step is None:
            self._move(stage="done", asked=(), **changes)
            return
        at, cohort, step = self._position, self._cohort, self.recipe.steps[result.step]
        crops = at.crops
        if at.members and self._step.exact:  # what it left out stays out
            crops = tuple(cohort.judge(self._step, at.members, crops).holders)
        names = list(cohort.names)
        random.Random(f"{self.plan.settings.seed} {result.step}").shuffle(names)
        names.sort(key=lambda name: name in self.absent)
        wanted = min(math.ceil(step.fraction * len(names)), len(set(names) - self.absent))
        # Absent members are still waited for if a crop would be left out without them.
        held = cohort.judge(step, names, crops).holders.keys()
        count = next(
            count
            for count in range(max(wanted, cohort.threshold), len(names) + 1)
            if count == len(names)
            or held == cohort.judge(step, names[:count], crops).holders.keys()
        )
        self._ask_for_uploads(step, names[:count], crops, attempt=0, **changes)

    def _retry(self) -> None:
        at, cohort = self._position, self._cohort
        members = list(self._answers)
        others = set(cohort.names) - {*at.members, *self.absent}
        spare = sorted(name for name in others if self._misses[name] < _CHANCES)
        while (obstacle := self._hindrance(cohort, self._step, members)) and spare:
            members.append(spare.pop())
        if obstacle:
            self._obstacle = self._hindrance(cohort, self._step, list(self._answers))
        elif at.attempt + 1 < messages.MAX_ATTEMPTS:
            self._misses.update(self._missing)
            self._ask_for_uploads(self._step, members, at.crops, attempt=at.attempt + 1)

    def _ask_for_uploads(
        self, step: Step, members: Sequence[str], crops: Sequence[str], **changes: Any
    ) -> None:
        asked = tuple(sorted(members))
        notes = (f"Left out: {why}" for why in self._cohort.judge(step, asked, crops).left_out)
        changes["notes"] = tuple(dict.fromkeys((*self._position.notes, *notes)))
        self._move(stage="upload", members=asked, asked=asked, crops=crops, **changes)

    def _open(self) -> None:
        at, encoding, total = self._position, self.plan.encoding(self._step), self._new_total()
        total.add(at.total)
        total.correct(masking.correction(self._answers, at.commitments, encoding.length))
        if isinstance(total, EncryptedTotal):
            self._move(stage="finish", total=total.pack(), asked=self._one_of(list(self._answers)))
            return
        sums = encoding.decode(total.lanes)
        opened = [float(value) for each in sums.values() for value in each.flat[:SAMPLE_VALUES]]
        result = outcome.after(self.recipe, self._index, at.outcome.state, sums)
        self._begin(result, sample=at.sample.replace(opened=tuple(opened[:SAMPLE_VALUES])))
