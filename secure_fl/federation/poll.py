"""One stage of a run at the coordinator: what each member is asked, and the replies so far."""

import hashlib
from collections.abc import Sequence
from typing import Any

from secure_fl.errors import FormatError, SecureFLError
from secure_fl.federation import messages
from secure_fl.federation.charter import Charter
from secure_fl.federation.cohort import Cohort
from secure_fl.federation.messages import Answer, Code
from secure_fl.federation.plan import Plan
from secure_fl.federation.position import SAMPLE_VALUES, Position, Sample, Status
from secure_fl.training.recipe import Step


class Poll:
    """It follows from the stored position alone, so after a crash the same bytes are sent."""

    def __init__(self, charter: Charter, plan: Plan, steps: Sequence[Step], at: Position) -> None:
        self._charter, self._plan, self._steps = charter, plan, len(steps)
        self.at = at
        self.index = len(steps) - 1 if at.outcome.step is None else at.outcome.step
        self.step = steps[self.index]
        self.answers: dict[str, Any] = {}  # all of the one kind that the stage takes
        self.refusals: dict[str, Code] = {}
        self.obstacle: str | None = None  # to going on without those who are missing
        self.sample = Sample(title=self.step.title)
        if at.stage == "upload":
            self.total = plan.total(self.step)
        self._requests = self._write_requests()
        self._ids = {data: hashlib.sha256(data).digest() for data in set(self._requests.values())}

    @property
    def missing(self) -> dict[str, bytes]:
        """The request of each member that has yet to answer."""
        return {name: data for name, data in self._requests.items() if name not in self.answers}

    @property
    def status(self) -> Status:
        at = self.at
        return Status(
            stage=at.stage,
            step=self._steps if at.outcome.step is None else self.index,
            steps=self._steps,
            title=self.step.title,
            attempt=at.attempt,
            cohort=tuple(signed.hello.member for signed in at.roster),
            waiting_for={name: self.refusals.get(name) for name in self.missing},
            problem=at.failure or self.obstacle,
        )

    def take(self, member: str, data: bytes) -> bool:
        """Whether the reply counts, as an answer or a refusal. A late one does not."""
        if member not in self._requests or member in self.answers:
            return False
        try:
            reply = messages.Reply.from_bytes(data)
            if reply.request != self._ids[self._requests[member]]:
                return False
            if isinstance(reply.answer, messages.Refusal):
                self.refusals[member] = reply.answer.code
            else:
                self.answers[member] = self._accept(member, reply.answer, len(data))
                self.refusals.pop(member, None)
        except SecureFLError:
            self.refusals[member] = Code.MALFORMED
        return True

    def _write_requests(self) -> dict[str, bytes]:
        at, plan, step = self.at, self._plan.digest(), self.index
        request: messages.Request
        match at.stage:
            case "hello":
                request = messages.Invite(charter=self._charter.digest(), plan=self._plan)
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
                return {name: self._opening(plan, name).to_bytes() for name in at.asked}
            case "finish":
                state = at.outcome.state
                request = messages.FinishRequest(plan=plan, step=step, total=at.total, state=state)
            case "done" | "failed":
                return {}
        return dict.fromkeys(at.asked, request.to_bytes())

    def _opening(self, plan: bytes, member: str) -> messages.OpenRequest:
        at = self.at
        boxes = {sender: at.boxes[sender][member] for sender in at.members}
        return messages.OpenRequest(plan=plan, step=self.index, attempt=at.attempt, boxes=boxes)

    def _accept(self, member: str, answer: Answer, size: int) -> Answer:
        at = self.at
        match at.stage, answer:
            case "hello", messages.SignedHello() if answer.hello.member == member:
                Cohort(self._charter, self._plan, [answer])  # verifies it
            case "key", messages.SealedKey() if answer.maker == member:
                pass
            case "upload", messages.Upload() if answer.boxes.keys() == set(at.members):
                self.total.add(answer.vector)
                self.sample.sizes[member] = size
                self.sample.received[member] = answer.vector[0][: 4 * SAMPLE_VALUES]
                return answer.replace(vector=())
            case "open", messages.Release() if len(answer.shares) == len(at.members):
                pass
            case "finish", messages.Outcome() if self._leads_on(answer):
                pass
            case _:
                raise FormatError("The reply does not fit the request.")
        return answer

    def _leads_on(self, outcome: messages.Outcome) -> bool:
        if outcome.step is None:
            return outcome.model is not None
        return self.index < outcome.step < self._steps
