"""Where a run stands at the coordinator: what it stores, and what it tells the operator."""

from typing import Literal

from secure_fl.federation.messages import Code, Outcome, SealedKey, SignedHello
from secure_fl.record import Record

Stage = Literal["hello", "key", "upload", "open", "finish", "done", "failed"]

SAMPLE_VALUES = 256


class Sample(Record):
    """The start of one step's real messages, beside what they opened to."""

    title: str = ""
    sizes: dict[str, int] = {}  # of each member's message, in bytes
    received: dict[str, bytes] = {}  # little-endian lanes, or ciphertext
    opened: tuple[float, ...] = ()  # nothing in encrypted mode


class Position(Record):
    """Stored at each change of stage. Replies within a stage are simply asked for again."""

    stage: Stage
    outcome: Outcome
    crops: tuple[str, ...]  # that are still in the run
    roster: tuple[SignedHello, ...] = ()
    key: SealedKey | None = None
    attempt: int = 0
    members: tuple[str, ...] = ()  # of the sum
    asked: tuple[str, ...] = ()  # in this stage
    total: tuple[bytes, ...] = ()
    commitments: dict[str, bytes] = {}
    boxes: dict[str, dict[str, bytes]] = {}  # by sender, then by recipient
    joules: float = 0.0
    sample: Sample = Sample()  # of the last sum whose uploads all arrived
    notes: tuple[str, ...] = ()
    failure: str | None = None


class Status(Record):
    stage: Stage
    step: int  # those before it are done
    steps: int
    title: str
    attempt: int
    cohort: tuple[str, ...]
    waiting_for: dict[str, Code | None]  # with each one's latest refusal, if any
    problem: str | None  # why the run can't go on without them, or why it failed
