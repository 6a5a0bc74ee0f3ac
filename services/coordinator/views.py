"""What the coordinator's API takes and gives, as JSON."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from secure_fl.federation.charter import MAX_MEMBERS
from secure_fl.federation.order import Order
from secure_fl.models.model import RecipeName
from secure_fl.photos.photo import Crop
from secure_fl.record import Record
from secure_fl.training.report import Report
from secure_fl.training.settings import Settings
from services.codes import Key

RunState = Literal["running", "finished", "failed", "cancelled"]
STANDINGS: dict[RunState, str] = {
    "running": "is running",
    "finished": "is finished",
    "failed": "has failed",
    "cancelled": "was cancelled",
}


class RunOrder(Order):
    members: tuple[str, ...] = ()  # to invite, if not all
    grace: float = Field(default=900, ge=10, le=30 * 86_400)  # seconds a member may be silent


class RunView(Record):
    id: int
    state: RunState
    order: RunOrder
    settings: Settings
    started: datetime
    ended: datetime | None = None
    seconds: float = 0
    step: int = 0  # sums opened so far
    steps: int = 0  # at most
    activity: str = ""  # what is going on, or why the run failed
    members: tuple[str, ...] = ()  # who takes part
    waiting: dict[str, str] = Field(default_factory=dict)  # for whom, and why
    seconds_left: float | None = None
    bytes_received: int = 0  # from all members together
    bytes_sent: int = 0
    joules: float | None = None  # an estimate, over all members; unknown under DP
    report: Report = Report()
    model: int | None = None

    @property
    def doing(self) -> str:
        """The activity as a sentence, after the number of the step that it belongs to."""
        number = f"Step {self.step + 1} of {self.steps}. " * (self.step < self.steps)
        return f"{number}{self.activity.rstrip('.')}."

    @property
    def standing(self) -> str:
        return STANDINGS[self.state]


class Arrival(Record):
    size: int  # of the whole message
    lanes: tuple[int, ...]  # its first 32-bit values, as they came


class Sample(Record):
    """The start of what arrived for a run's latest sum, and of what it opened to."""

    title: str
    received: dict[str, Arrival]
    opened: tuple[float, ...]  # empty in encrypted mode


class MemberView(Record):
    name: str
    state: Literal["invited", "joined", "chartered", "revoked"]
    key: Key | None
    online: bool = False


class CharterView(Record):
    edition: int
    fingerprint: str
    members: tuple[str, ...]
    crops: tuple[Crop, ...]
    backbones: tuple[str, ...]
    colluders: int


class Amendment(Record):
    """What a new edition changes, apart from listing today's members."""

    crops: tuple[Crop, ...] | None = None
    backbones: tuple[str, ...] | None = None
    colluders: int | None = Field(default=None, ge=1, le=MAX_MEMBERS)


class ModelView(Record):
    id: int
    run: int
    created: datetime
    published: bool
    verdict: str  # why it was or was not published automatically
    accuracy: float | None  # on the members' holdout
    backbone: str
    recipe: RecipeName
    epsilon: float | None
    size: int
    card: str  # Markdown


class Event(Record):
    time: datetime
    action: str
    detail: str


class InvitationRequest(Record):
    name: str
    days: float = Field(default=7, gt=0, le=365)
    rekey: bool = False  # replace the key of a member that has joined


class InvitationView(Record):
    name: str
    code: str
    expires: datetime


class Revocation(Record):
    name: str


class Enrolment(Record):
    secret: str = Field(max_length=64)
    key: Key


class Welcome(Record):
    name: str


class Bulletin(Record):
    """The news for members. It travels in a header, so it holds no free text."""

    charter: str | None  # the fingerprint of the latest edition
    run: int | None  # the latest
    state: RunState | None  # of that run
    model: int | None  # the latest that was trained


class Credentials(Record):
    password: str = Field(max_length=200)


class Token(Record):
    token: str
