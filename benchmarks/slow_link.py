"""A run in which one member sits behind a slow link that keeps dropping."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import flower, folders
from benchmarks.deployment import deployed
from benchmarks.proxy import Line
from benchmarks.rows import MB, Row
from services.coordinator.views import RunOrder, RunView

RURAL = Line(bits_per_second=256_000, round_trip=0.6, cut_every=30)
CROPS = 2  # so that an upload outlasts the time between cuts, and could never finish from zero


class Trial(NamedTuple):
    run: RunView
    cuts: int
    sent: float  # by the slow member, in messages
    carried: int  # for it on the wire, with TLS, HTTP and all that was sent again


def attempt(line: Line, scratch: Path) -> Trial:
    with deployed(scratch, [folders.drawn(scratch / "photos", CROPS)] * flower.MEMBERS) as ours:
        proxy = ours.route(ours.members[0], line)
        ours.start(*ours.members)
        ours.wait_for_members()
        run = ours.train(RunOrder())
        return Trial(run, proxy.cuts, run.bytes_received / len(run.members), proxy.uploaded)


def measure(_photos: Path, scratch: Path) -> Iterator[Row]:
    run, cuts, sent, carried = attempt(RURAL, scratch)
    print(f"  {sent / MB:.2f} MB of messages, {cuts} cuts, {run.seconds:.0f} s")
    yield Row(
        "On the wire at 256 kbit/s with cuts (limit: half again)",
        "MB",
        1.5 * sent / MB,
        carried / MB,
    )
