"""Our side: `coordinator serve` and `member run` as processes, over TLS on loopback."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks.processes import (
    LOOPBACK,
    PYTHON,
    SECURE_FL,
    free_port,
    running,
    threads_for,
    wait_for,
)
from benchmarks.proxy import PERFECT, Line, Proxy, proxy_to
from secure_fl.errors import SecureFLError
from secure_fl.federation.policy import Policy
from secure_fl.federation.selection import HOLDOUT_KEY
from secure_fl.federation.simulation import holdout_key
from secure_fl.models.backbones import pin
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.classes import crops_of
from secure_fl.photos.scan import scan
from services.calls import Unreachable
from services.codes import Code
from services.coordinator.home import CoordinatorHome, Setup
from services.coordinator.terms import Terms
from services.coordinator.views import RunOrder, RunView
from services.member.home import MemberHome


class Deployment:
    """A serving coordinator, and a member for each folder, chartered but not yet running."""

    def __init__(self, stack: ExitStack, folder: Path, photos: Sequence[Path], backbone: str):
        self._stack, self._port = stack, free_port()
        crops = crops_of(photo for each in set(photos) for photo in scan(each).photos)
        terms = Terms(crops=crops, backbones=(pin(backbone),))
        setup = Setup(name="benchmark", address=f"{LOOPBACK}:{self._port}", terms=terms)
        self.home = CoordinatorHome.create(folder / "coordinator", setup)
        stack.callback(self.home.database.close)
        command = [SECURE_FL, "coordinator", "serve", "--home", self.home.folder]
        self.coordinator = stack.enter_context(running(command, folder / "coordinator.log"))
        wait_for(self._serving, limit=300)
        self.members = [self._join(folder / f"member {n}", each) for n, each in enumerate(photos)]
        self.operator.issue_charter()
        self.approve()

    def approve(self) -> None:
        """Have every member approve the latest charter."""
        for member in self.members:
            with member.connect() as http:
                member.keep(member.offered_charter(http))

    def route(self, member: MemberHome, line: Line = PERFECT) -> Proxy:
        """Put a proxy between a member and the coordinator."""
        proxy = self._stack.enter_context(proxy_to(self._port, line))
        member.profile = member.profile.replace(address=f"https://{LOOPBACK}:{proxy.port}")
        return proxy

    def start(self, *members: MemberHome) -> psutil.Popen:
        """One process for these members. It has a cache of its own, which starts empty."""
        folders = [member.folder for member in members]
        alone = [SECURE_FL, "member", "run", "--home"]
        command = [*([PYTHON, "-m", "benchmarks.crowd"] if folders[1:] else alone), *folders]
        threads = threads_for(len(self.members) // len(members))
        log, cache = folders[0] / "log", folders[0] / "cache"
        process = running(command, log, SECURE_FL_CACHE=cache, OMP_NUM_THREADS=threads)
        return self._stack.enter_context(process)

    def wait_for_members(self) -> None:
        wait_for(lambda: all(member.online for member in self.operator.members()), limit=300)

    def train(
        self, order: RunOrder, watch: Callable[[RunView], object] = id, pause: float = 0.5
    ) -> RunView:
        """The finished run. `watch` sees it on the way."""
        run = self.operator.train(order).id

        def ended() -> RunView | None:
            watch(view := self.operator.run(run))
            return None if view.state == "running" else view

        if (view := wait_for(ended, pause)).state != "finished":
            raise SecureFLError(f"The run {view.state}: {view.activity}")
        return view

    def _serving(self) -> bool:
        if not (self.home.folder / "serving.json").exists():
            return False
        self.operator = self.home.operator()
        try:
            return self.operator.runs() == []
        except Unreachable:
            return False

    def _join(self, folder: Path, photos: Path) -> MemberHome:
        code = Code.parse(self.operator.invite(folder.name).code)
        member = MemberHome.join(folder, code, photos, None)
        member.store[HOLDOUT_KEY] = holdout_key(0)  # so that accuracies repeat
        member.keep(Policy(allow_gradients=True))
        return member


@contextmanager
def deployed(
    folder: Path, photos: Sequence[Path], backbone: str = DEFAULT_BACKBONE
) -> Iterator[Deployment]:
    with ExitStack() as stack:
        yield Deployment(stack, folder, photos, backbone)
