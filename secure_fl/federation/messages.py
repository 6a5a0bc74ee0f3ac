"""Everything that passes between the coordinator and a member."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from secure_fl.aggregation.boxes import OVERHEAD
from secure_fl.aggregation.shares import SHARE_BYTES
from secure_fl.errors import SecureFLError
from secure_fl.federation.charter import MAX_MEMBERS, Name
from secure_fl.federation.plan import Plan
from secure_fl.record import Digest, Many, Record, parse
from secure_fl.training.report import Report

REMEMBERED_RUNS = 16
MAX_ATTEMPTS = 100  # at one step

Count = Annotated[int, Field(ge=0, lt=2**31)]
Attempt = Annotated[int, Field(ge=0, lt=MAX_ATTEMPTS)]
Names = Annotated[Many[Name], Field(max_length=MAX_MEMBERS)]
Share = Annotated[bytes, Field(min_length=SHARE_BYTES, max_length=SHARE_BYTES)]
Box = Annotated[bytes, Field(max_length=SHARE_BYTES + OVERHEAD)]


class Code(StrEnum):
    """All that the coordinator learns of a member's trouble."""

    MALFORMED = "malformed"
    CHARTER = "charter"
    PLAN = "plan"
    APPROVAL = "approval"
    PRIVACY = "privacy"
    TOO_MANY_PHOTOS = "too-many-photos"
    CLASSES = "classes"
    PHOTOS_CHANGED = "photos-changed"
    RULES = "rules"
    STALE = "stale"
    ABORTED = "aborted"
    FAILED = "failed"

    @property
    def meaning(self) -> str:
        return {
            Code.MALFORMED: "a message could not be read",
            Code.CHARTER: "it has not approved this edition of the charter",
            Code.PLAN: "the plan is outside the charter, or needs software that it lacks",
            Code.APPROVAL: "it has not yet approved this plan",
            Code.PRIVACY: "it joins only runs with differential privacy",
            Code.TOO_MANY_PHOTOS: "it has more photos than --max-photos allows",
            Code.CLASSES: "its photos have a class or crop that the charter lacks",
            Code.PHOTOS_CHANGED: "its photos changed during the run",
            Code.RULES: "the request breaks the rules of the secure sum",
            Code.STALE: "the request is for a run or step that is over",
            Code.ABORTED: "it could not finish the encrypted sum, so it left the run",
            Code.FAILED: "its work failed; its own screen says why",
        }[self]


class RefusedError(SecureFLError):
    """The code goes to the coordinator. The message stays at the member."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


class ExactSum(Record):
    id: Digest
    holders: Digest  # of their keys, since a later charter could give a name to another key


class Offer(Record):
    """What the freshness rule needs to know of one crop at one member."""

    crop: str
    used: bool = False  # some photo of it has been in an exact sum
    fresh: bool = False  # enough photos have never been in one
    repeats: ExactSum | None = None  # the last such sum, if the same photos can be given again


class PastRun(Record):
    plan: Digest
    released: Count | None = None  # the attempt at an exact sum whose shares were given up


class Doubt(Record):
    """Uploads that others may have opened without this member, and its offers if they didn't."""

    plan: Digest
    cohort: Many[Digest] = Field(max_length=MAX_MEMBERS)  # keys
    threshold: Count
    attempts: Many[Attempt] = Field(max_length=MAX_ATTEMPTS)
    offers: Many[Offer]


class Hello(Record):
    member: Name
    charter: Digest
    plan: Digest
    key: Digest  # X25519, for this run only
    offers: Many[Offer]
    doubt: Doubt | None = None
    past: Many[PastRun] = Field(default=(), max_length=REMEMBERED_RUNS)


class SignedHello(Record):
    kind: Literal["hello"] = "hello"
    hello: Hello
    signature: bytes = Field(max_length=64)


Roster = Annotated[Many[SignedHello], Field(max_length=MAX_MEMBERS)]


class SealedKey(Record):
    """The run's key, boxed for each member, and the BFV key sealed under it."""

    kind: Literal["key"] = "key"
    maker: Name
    boxes: dict[Name, Box]
    bfv: bytes = Field(max_length=1_000_000)


class Upload(Record):
    kind: Literal["upload"] = "upload"
    vector: Many[bytes]
    commitment: Digest  # to the seed of the member's own mask
    boxes: dict[Name, Box]  # a share of that seed for each member of the sum


class Release(Record):
    kind: Literal["release"] = "release"
    shares: Many[Share]  # of each member's seed, in the order of the sum's members


class Outcome(Record):
    """Where a run stands after a step. In encrypted mode the two states are sealed."""

    kind: Literal["outcome"] = "outcome"
    step: Count | None  # the next one
    state: bytes = b""
    broadcast: bytes = b""
    report: Report
    joules: float = 0.0  # that the members spent on the step
    model: bytes | None = None


class Refusal(Record):
    kind: Literal["refusal"] = "refusal"
    code: Code


Answer = SignedHello | SealedKey | Upload | Release | Outcome | Refusal


class Reply(Record):
    request: Digest  # of the bytes that this answers
    answer: Answer = Field(discriminator="kind")


class Invite(Record):
    kind: Literal["invite"] = "invite"
    charter: Digest
    plan: Plan


class KeyRequest(Record):
    kind: Literal["key"] = "key"
    plan: Digest
    roster: Roster


class UploadRequest(Record):
    kind: Literal["upload"] = "upload"
    plan: Digest
    roster: Roster
    key: SealedKey | None
    step: Count
    attempt: Attempt
    members: Names
    crops: Many[str]  # those still in the run; members may leave out more
    broadcast: bytes


class OpenRequest(Record):
    kind: Literal["open"] = "open"
    plan: Digest
    step: Count
    attempt: Attempt
    boxes: dict[Name, Box]  # by sender


class FinishRequest(Record):
    kind: Literal["finish"] = "finish"
    plan: Digest
    step: Count
    total: Many[bytes]
    state: bytes


RunRequest = KeyRequest | UploadRequest | OpenRequest | FinishRequest
Request = Invite | RunRequest
_REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])


def parse_request(data: bytes) -> Request:
    return parse(_REQUEST.validate_python, data, "request")
