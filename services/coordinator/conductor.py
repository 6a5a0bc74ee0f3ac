"""Drives a run: carries its requests and replies, and keeps the clock that it lacks."""

import asyncio
import contextlib
import logging
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from secure_fl.errors import SecureFLError
from secure_fl.federation.coordinator import Coordinator
from secure_fl.federation.messages import Code
from secure_fl.storage import StorageError
from services.coordinator.link import Link
from services.coordinator.membership import Membership
from services.coordinator.runs import Run, Runs
from services.coordinator.views import Arrival, Sample

log = logging.getLogger(__name__)

TICK = 1  # seconds between looks at the clock; replies don't wait for it
LONGEST_PAUSE = 30  # before a member that refused is asked again
DISK_PAUSE = 3

ACTIVITIES = {
    "hello": "Inviting the members",
    "key": "A member makes the run's key",
    "upload": "{title}: members work and upload",
    "open": "{title}: opening the sum",
    "finish": "{title}: a member decrypts the sum",
    "done": "Finished",
}


@dataclass
class _Asked:
    request: bytes
    since: float
    pause: float = 0
    next: float = 0  # when it may be posted again


class Conductor:
    """Lives on the event loop, and hands whatever is slow to a thread."""

    def __init__(self, run: Run, runs: Runs, membership: Membership, link: Link) -> None:
        self.view = run.view
        self._run, self._runs, self._membership, self._link = run, runs, membership, link
        self._asked: dict[str, _Asked] = {}
        self._dropped: dict[str, float] = {}  # when the run last went on without each member
        self._revoked: set[str] = set()
        self._tried: object = None  # the standstill for which a deadline was last called
        self._saved: object = None
        self._step_times: list[float] = []
        self._cancelled = self._hurried = False

    def cancel(self) -> None:
        self._cancelled = True
        self._link.answered.set()

    def proceed(self) -> None:
        self._hurried = True
        self._link.answered.set()

    async def conduct(self) -> None:
        try:
            self._coordinator = await asyncio.to_thread(self._runs.resume, self._run)
            while not (self._coordinator.finished or self._cancelled):
                await self._turn()
            await self._observe()
            model = self._coordinator.model
            ended = self.view.replace(state="finished" if model else "failed")
            await self._durably(partial(self._runs.end, ended, model))
        except Exception as error:
            why = str(error)
            if not isinstance(error, SecureFLError):
                log.exception("Run %d failed", self.view.id)
                why = f"An internal error ({type(error).__name__}). See the coordinator's log."
            failed = self.view.replace(state="failed", activity=why)
            await self._durably(partial(self._runs.end, failed))
        self._link.post({})
        await asyncio.to_thread(self._runs.forget, self._run)

    async def _turn(self) -> None:
        coordinator, link = self._coordinator, self._link
        self._post()
        await self._observe()
        coordinator.absent = self._revoked | {
            name for name, when in self._dropped.items() if link.heard.get(name, 0) < when
        }
        if taken := link.take():
            member, request, reply = taken
            asked = self._asked[member]
            asked.pause = min(2 * asked.pause + 1, LONGEST_PAUSE)
            asked.next = time.monotonic() + asked.pause
            self.view = self.view.replace(
                bytes_received=self.view.bytes_received + len(reply),
                bytes_sent=self.view.bytes_sent + len(request),
            )
            await self._durably(partial(coordinator.receive, member, reply), coordinator.deadline)
        elif self._due():
            self._dropped |= dict.fromkeys(self._asked, time.monotonic())
            await self._durably(coordinator.deadline)
        else:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(link.answered.wait(), TICK)
            if not link.answered.is_set():
                await self._durably(self._consult_records)

    def _consult_records(self) -> None:
        """Commands change them without telling the server."""
        gone = set(self._run.charter.members) - set(self._membership.seats())
        self._revoked = {seat.name for seat in gone}
        self._cancelled |= self._runs.view(self.view.id).state != "running"

    def _post(self) -> None:
        now = time.monotonic()
        earlier, self._asked = self._asked, {}
        for name, request in self._coordinator.requests().items():
            same = name in earlier and earlier[name].request == request
            self._asked[name] = earlier[name] if same else _Asked(request, now)
        self._link.post(
            {
                name: asked.request
                for name, asked in self._asked.items()
                if asked.next <= now and name not in self._revoked
            }
        )

    def _due(self) -> bool:
        """Whether to stop waiting. A member that is at work is never hurried, however slow."""
        hurried, self._hurried = self._hurried, False
        refusals, now = self._coordinator.status.waiting_for, time.monotonic()

        def overdue(name: str, asked: _Asked) -> bool:
            heard = 0 if refusals[name] else self._link.heard.get(name, 0)
            return name in self._revoked or now - max(asked.since, heard) >= self.view.order.grace

        if not (hurried or all(overdue(*each) for each in self._asked.items())):
            return False
        waits = {name: asked.since for name, asked in self._asked.items()}
        tried, self._tried = self._tried, (waits, self._coordinator.absent)
        return hurried or tried != self._tried

    async def _observe(self) -> None:
        coordinator, view = self._coordinator, self.view
        status = coordinator.status
        moved = status.step > view.step
        if moved:
            self._step_times = [*self._step_times[-10:], time.monotonic()]
        paces = [later - earlier for earlier, later in pairwise(self._step_times)]
        left = statistics.median(paces) * (status.steps - status.step) if len(paces) > 1 else None
        self.view = view.replace(
            step=status.step,
            steps=status.steps,
            activity=status.problem or ACTIVITIES[status.stage].format(title=status.title),
            members=status.cohort or view.members,
            waiting={name: self._why(name, code) for name, code in status.waiting_for.items()},
            seconds_left=left,
            joules=coordinator.joules,
            report=coordinator.report,
        )
        if (position := (status.step, status.stage, status.attempt)) != self._saved:
            self._saved = position
            log.info("Run %d: %s", view.id, self.view.doing)
            sample = _sample(coordinator) if moved else None
            await self._durably(partial(self._runs.save, self.view, sample))

    def _why(self, name: str, refusal: Code | None) -> str:
        if name in self._revoked:
            return "its key has been revoked"
        if not self._link.online(name):
            return "it is offline"
        return refusal.meaning if refusal else "it is working"

    async def _durably(
        self, action: Callable[[], None], retry: Callable[[], None] | None = None
    ) -> None:
        """A full disk holds the run, and says so, until there is room."""
        while not self._cancelled:
            try:
                await asyncio.to_thread(action)
                return
            except StorageError as error:
                if self.view.activity != str(error):
                    log.error("Run %d is held: %s", self.view.id, error)
                self.view = self.view.replace(activity=str(error))
                action = retry or action
                await asyncio.sleep(DISK_PAUSE)


def _sample(coordinator: Coordinator) -> Sample:
    sample = coordinator.sample
    received = {
        name: Arrival(
            size=sample.sizes[name], lanes=np.frombuffer(data, "<u4", len(data) // 4).tolist()
        )
        for name, data in sorted(sample.received.items())
    }
    return Sample(title=sample.title, received=received, opened=sample.opened)
