"""The coordinator of one run, from stage to stage. It keeps no clock: `deadline` is told."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

from secure_fl.aggregation.bfv import EncryptedTotal
from secure_fl.errors import SecureFLError
from secure_fl.federation import masking, outcome
from secure_fl.federation.charter import Charter
from secure_fl.federation.cohort import Cohort
from secure_fl.federation.messages import MAX_ATTEMPTS, Code, Outcome, Roster
from secure_fl.federation.plan import Plan, PlanError
from secure_fl.federation.poll import Poll
from secure_fl.federation.position import SAMPLE_VALUES, Position, Sample, Status
from secure_fl.federation.turnout import Turnout
from secure_fl.storage import StorageError, Store
from secure_fl.training.recipe import Recipe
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
        self._misses = Counter[str]()  # requests of this step that each member let pass
        if stored := Position.from_store(store, "position"):
            self._poll = Poll(charter, plan, self.recipe.steps, stored)
            return
        asked = tuple(sorted(charter.keys if invited is None else set(invited)))
        if strangers := set(asked) - charter.keys.keys():
            raise PlanError(f"{min(strangers)} is not in the charter.")
        if not charter.quorum <= len(asked) <= plan.settings.members:
            raise PlanError(f"A run needs at least {charter.quorum} members, not {len(asked)}.")
        first = outcome.before(self.recipe, 0, self.recipe.start(rival))
        self._enter(Position(stage="hello", outcome=first, crops=plan.crop_names, asked=asked))

    def requests(self) -> dict[str, bytes]:
        """What each awaited member must answer. Any of it may be sent any number of times."""
        return self._poll.missing

    def receive(self, member: str, data: bytes) -> None:
        """Take a reply from the member that the transport vouches for. Late ones are dropped."""
        poll = self._poll
        if poll.take(member, data) and (
            self._complete
            or all(poll.refusals.get(name) not in (None, *_PASSING) for name in poll.missing)
        ):
            self.deadline()

    def deadline(self) -> None:
        """Go on without the missing members if the rules allow it; otherwise keep waiting."""
        try:
            self._go_on()
        except StorageError:
            raise  # nothing has moved: the next deadline tries again
        except SecureFLError as error:
            self._move(stage="failed", asked=(), failure=str(error))

    @property
    def finished(self) -> bool:
        return self._at.stage in ("done", "failed")

    @property
    def model(self) -> bytes | None:
        return self._at.outcome.model

    @property
    def report(self) -> Report:
        report = self._at.outcome.report
        return report.replace(notes=(*self._at.notes, *report.notes))

    @property
    def joules(self) -> float | None:
        """An estimate, over all members. A run with DP does not report it."""
        return None if self.plan.private else self._at.joules

    @property
    def sample(self) -> Sample:
        return self._at.sample

    @property
    def status(self) -> Status:
        return self._poll.status

    @property
    def _at(self) -> Position:
        return self._poll.at

    @property
    def _complete(self) -> bool:
        if self._at.stage == "open":
            return len(self._poll.answers) >= self._cohort.threshold
        return not self._poll.missing

    @cached_property
    def _cohort(self) -> Cohort:
        return Cohort(self.charter, self.plan, self._at.roster)

    def _go_on(self) -> None:
        answers = dict(sorted(self._poll.answers.items()))
        match self._at.stage, self._complete:
            case "hello", _:
                self._form_cohort(tuple(answers.values()))
            case "key", True:
                self._begin(self._at.outcome, key=answers.popitem()[1])
            case "key", False:
                self._ask_another(self._cohort.names)
            case "upload", True:
                self._move(
                    stage="open",
                    total=self._poll.total.pack(),
                    commitments={name: upload.commitment for name, upload in answers.items()},
                    boxes={name: upload.boxes for name, upload in answers.items()},
                    sample=self._poll.sample,
                )
            case "upload", False:
                self._retry()
            case "open", True:
                self._open()
            case "open", False:  # never another attempt: some shares may be out
                needed = self._cohort.threshold
                self._poll.obstacle = f"{needed} members must answer to open the sum."
            case "finish", True:
                self._begin(answers.popitem()[1])
            case "finish", False:
                self._ask_another(self._at.members)

    def _form_cohort(self, roster: Roster) -> None:
        poll, cohort = self._poll, Cohort(self.charter, self.plan, roster)
        poll.obstacle = Turnout(cohort, poll.step, self._at.crops).obstacle(cohort.names)
        if poll.obstacle and not poll.missing:
            raise SecureFLError(poll.obstacle)
        if poll.obstacle:
            return
        self._cohort = cohort
        if self.plan.encrypted:
            self._move(stage="key", roster=roster, asked=self._one_of(cohort.names))
        else:
            self._begin(self._at.outcome, roster=roster)

    def _begin(self, result: Outcome, **changes: Any) -> None:
        at, step = self._at, self._poll.step
        changes |= {"outcome": result, "joules": at.joules + result.joules}
        changes |= {"total": (), "commitments": {}, "boxes": {}}
        self._misses.clear()
        if result.step is None:
            self._move(stage="done", asked=(), **changes)
            return
        crops = at.crops
        if at.members and step.exact:  # what it left out stays out
            crops = tuple(self._cohort.judge(step, at.members, crops).holders)
        turnout = Turnout(self._cohort, self.recipe.steps[result.step], crops)
        members = turnout.first(f"{self.plan.settings.seed} {result.step}", self.absent)
        self._ask_for_uploads(turnout, members, attempt=0, crops=crops, **changes)

    def _retry(self) -> None:
        at, poll = self._at, self._poll
        turnout = Turnout(self._cohort, poll.step, at.crops)
        others = set(self._cohort.names) - {*at.members, *self.absent}
        members = turnout.again(poll.answers, (n for n in others if self._misses[n] < _CHANCES))
        if members is None:
            poll.obstacle = turnout.obstacle(list(poll.answers))
        elif at.attempt + 1 == MAX_ATTEMPTS:
            poll.obstacle = f"This sum has had all its {MAX_ATTEMPTS} attempts."
        else:
            self._misses.update(list(poll.missing))
            self._ask_for_uploads(turnout, members, attempt=at.attempt + 1)

    def _ask_for_uploads(self, turnout: Turnout, members: Sequence[str], **changes: Any) -> None:
        asked = tuple(sorted(members))
        left_out = (f"Left out: {why}" for why in turnout.verdict(asked).left_out)
        notes = tuple(dict.fromkeys((*self._at.notes, *left_out)))
        self._move(stage="upload", members=asked, asked=asked, notes=notes, **changes)

    def _open(self) -> None:
        at, poll = self._at, self._poll
        encoding, total = self.plan.encoding(poll.step), self.plan.total(poll.step)
        total.add(at.total)
        total.correct(masking.correction(poll.answers, at.commitments, encoding.length))
        if isinstance(total, EncryptedTotal):
            self._move(stage="finish", total=total.pack(), asked=self._one_of(list(poll.answers)))
            return
        sums = encoding.decode(total.lanes)
        opened = [float(value) for each in sums.values() for value in each.flat[:SAMPLE_VALUES]]
        result = outcome.after(self.recipe, poll.index, at.outcome.state, sums)
        self._begin(result, sample=at.sample.replace(opened=tuple(opened[:SAMPLE_VALUES])))

    def _ask_another(self, able: Sequence[str]) -> None:
        """One member makes the key or decrypts. If it doesn't, the next is asked."""
        (asked,) = self._at.asked
        if code := self._poll.refusals.get(asked):
            if code == Code.ABORTED:
                raise SecureFLError(f"{asked}: {code.meaning}. Start the run again.")
            self._misses[asked] += 1
            if self._misses.total() >= _CHANCES * len(able):
                raise SecureFLError(f"No member could go on. {asked}: {code.meaning}.")
        after = able.index(asked) + 1
        self._move(asked=self._one_of([*able[after:], *able[:after]]))

    def _one_of(self, members: Sequence[str]) -> tuple[str]:
        return (min(members, key=lambda name: name in self.absent),)

    def _move(self, **changes: Any) -> None:
        self._enter(self._at.replace(**changes))

    def _enter(self, position: Position) -> None:
        self._store["position"] = position.to_bytes()
        self._poll = Poll(self.charter, self.plan, self.recipe.steps, position)
