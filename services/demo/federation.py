"""A federation on loopback, set up by the same steps that people take."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from secure_fl.federation.policy import Policy
from secure_fl.models.pinned import DEFAULT_BACKBONE
from secure_fl.photos.photo import Crop
from services.codes import Code
from services.coordinator.client import Operator
from services.coordinator.home import CoordinatorHome, Setup
from services.coordinator.server import coordinator_server
from services.coordinator.terms import Terms, checked_crops, pinned
from services.demo import LOOPBACK, MEMBERS
from services.member.home import MemberHome
from services.web import in_background, listen

LOG = "log"


@contextmanager
def federation(folder: Path, name: str, photos: Path, crops: Sequence[Crop]) -> Iterator[Operator]:
    """A serving coordinator, and a process for each member, which has approved the charter."""
    with ExitStack() as stack:
        listener = stack.enter_context(listen(LOOPBACK, 0))
        setup = Setup(
            name=name,
            address=f"{LOOPBACK}:{listener.getsockname()[1]}",
            terms=Terms(crops=checked_crops(crops), backbones=pinned([DEFAULT_BACKBONE])),
        )
        home = CoordinatorHome.create(folder / "coordinator", setup)
        stack.callback(home.database.close)
        server = stack.enter_context(coordinator_server(home, listener))
        stack.enter_context(in_background(server, listener))
        operator = home.operator()
        members = [
            MemberHome.join(folder / name, Code.parse(operator.invite(name).code), photos, None)
            for name in MEMBERS
        ]
        operator.issue_charter()
        for seat, member in enumerate(members):
            with member.connect() as http:
                member.keep(member.offered_charter(http))
            member.keep(Policy(allow_gradients=True))  # so that the page can start any recipe
            stack.enter_context(_process(member, seat))
        yield operator


def last_words(folder: Path, member: str) -> str:
    return (folder / member / LOG).read_text("utf-8").strip().rpartition("\n")[2]


@contextmanager
def _process(member: MemberHome, seat: int) -> Iterator[None]:
    threads = str(max(1, (os.cpu_count() or 1) // len(MEMBERS)))
    command = [sys.executable, "-P", "-m", "services.demo.member"]
    with (
        (member.folder / LOG).open("wb") as log,
        subprocess.Popen(
            [*command, member.folder, str(seat), str(len(MEMBERS))],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env={"OMP_NUM_THREADS": threads, **os.environ, "PYTHONUTF8": "1"},
        ) as process,
    ):
        try:
            yield
        finally:
            process.kill()
            process.wait()  # after Ctrl-C, Popen itself would not
