"""A serving coordinator: its records, its link to the members, and the run under way."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from sqlalchemy import func, select

from secure_fl.errors import SecureFLError
from services.calls import Refused
from services.coordinator.access import Access
from services.coordinator.catalogue import Catalogue
from services.coordinator.conductor import DISK_PAUSE, Conductor
from services.coordinator.home import CoordinatorHome
from services.coordinator.link import Link
from services.coordinator.membership import Membership, latest_charter
from services.coordinator.runs import Runs, timed
from services.coordinator.tables import ModelRow, RunRow
from services.coordinator.views import Bulletin, MemberView, RunOrder, RunView

log = logging.getLogger(__name__)


class Service:
    def __init__(self, home: CoordinatorHome) -> None:
        self.home = home
        self.access = Access(home)
        self.membership = Membership(home)
        self.catalogue = Catalogue(home)
        self.runs = Runs(home)
        self.link = Link()
        self._conductor: Conductor | None = None
        self._ordered = asyncio.Event()

    @asynccontextmanager
    async def lifespan(self, _app: FastAPI) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        self.runs.tidy()
        task = asyncio.create_task(self._conduct_runs())
        yield
        task.cancel()

    # The methods below block, so they are called from threads.

    def train(self, order: RunOrder) -> RunView:
        view = self.runs.start(order)
        self._loop.call_soon_threadsafe(self._ordered.set)
        return view

    def cancel(self, run: int) -> RunView:
        view = self._under_way(run)
        self.runs.end(view.replace(state="cancelled", activity="Cancelled by the operator"))
        if conductor := self._conductor_of(run):
            self._loop.call_soon_threadsafe(conductor.cancel)
        return self.runs.view(run)

    def proceed(self, run: int) -> RunView:
        view = self._under_way(run)
        if conductor := self._conductor_of(run):
            self._loop.call_soon_threadsafe(conductor.proceed)
        return view

    def live(self, view: RunView) -> RunView:
        """A stored view, brought up to date if its run is under way."""
        if view.state != "running":
            return view
        conductor = self._conductor_of(view.id)
        return timed(conductor.view if conductor else view)

    def members(self) -> list[MemberView]:
        return [
            member.replace(online=member.state != "revoked" and self.link.online(member.name))
            for member in self.membership.members()
        ]

    def bulletin(self) -> Bulletin:
        with self.home.database.session() as session:
            charter = latest_charter(session)
            model = session.scalar(select(func.max(ModelRow.id)))
            states = select(RunRow.id, func.json_extract(RunRow.view, "$.state"))
            latest = session.execute(states.order_by(RunRow.id.desc()).limit(1)).first()
        run, state = latest or (None, None)
        return Bulletin(charter=charter and charter.fingerprint, run=run, state=state, model=model)

    def _conductor_of(self, run: int) -> Conductor | None:
        conductor = self._conductor
        return conductor if conductor and conductor.view.id == run else None

    def _under_way(self, run: int) -> RunView:
        if (view := self.runs.view(run)).state != "running":
            raise Refused(409, f"Run {run} is over: it {view.standing}.")
        return self.live(view)

    async def _conduct_runs(self) -> None:
        while True:
            self._ordered.clear()
            try:
                run = await asyncio.to_thread(self.runs.current)
            except SecureFLError as error:
                log.error("%s", error)
                await asyncio.sleep(DISK_PAUSE)
                continue
            if run is None:
                await self._ordered.wait()
                continue
            self._conductor = Conductor(run, self.runs, self.membership, self.link)
            await self._conductor.conduct()
            self._conductor = None
            self.link.wake()  # so that members hear now how it ended
