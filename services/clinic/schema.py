"""What the clinic's API takes and gives, and its limits."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from secure_fl.photos.photo import Crop
from services.clinic.languages import Language

MAX_PHOTO_MEGABYTES = 30
MAX_PHOTOS = 5  # in one request
MAX_PHOTO_BYTES = MAX_PHOTO_MEGABYTES * 2**20
MAX_BODY = MAX_PHOTOS * MAX_PHOTO_BYTES + 2**16
MAX_TEXT = 2000
MAX_NAME = 40
MAX_TITLE = 100
PAGE = 10  # cases, topics or posts in one answer

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME)]
Status = Literal["waiting", "retake", "answered"]


class Body(BaseModel):
    model_config = ConfigDict(
        extra="forbid", from_attributes=True, ser_json_bytes="base64", val_json_bytes="base64"
    )


class About(Body):
    ready: bool  # whether there is a model
    crops: list[Crop]
    drawn: bool  # whether it was trained on leaves drawn by code
    keep_days: int


class Segment(Body):
    box: tuple[float, float, float, float]  # left, top, right, bottom, as shares of the photo
    symptom: float
    flagged: bool


class Reading(Body):
    """What the model made of one photo."""

    reason: str | None
    segments: list[Segment]

    @property
    def readable(self) -> bool:
        """Whether it showed a leaf that the model knows, even if the class is in doubt."""
        return self.reason in (None, "unsure")


class Answer(Body):
    """What the model made of a plant, from all its photos."""

    crop: str
    label: str | None
    likeliest: str
    healthy: bool
    confidence: float
    abstained: bool
    reason: str | None
    photos: list[Reading]
    drawn: bool


class AdviceText(Body):
    title: Annotated[Text, StringConstraints(max_length=MAX_TITLE)]
    symptoms: Text
    prevention: Text


class Advice(AdviceText):
    language: Language
    expert: str | None  # None while it is model-written and unreviewed


class Picture(Reading):
    id: int
    confirmed: bool  # by an expert, as showing the class
    jpeg: bytes


class Message(Body):
    expert: str | None  # None when the farmer wrote it
    text: str
    created: datetime


class Consent(Body):
    training: bool = False
    board: bool = False


class Case(Body):
    id: int
    created: datetime
    expires: datetime
    language: Language
    status: Status
    answer: Answer
    crop: str
    label: str | None  # the expert's
    healthy: bool
    expert: str | None
    consent: Consent
    topic: str | None  # its heading on the community board, once it is there
    in_training: int  # photos in the member's training folder
    photos: list[Picture]
    messages: list[Message]


class Opened(Body):
    key: str  # the only way back to the case; the clinic keeps just its hash


class Cutout(Body):
    jpeg: bytes
    symptom: float


class Queued(Body):
    id: int
    since: datetime
    status: Status
    answer: Answer
    label: str | None
    question: str
    worst: list[Cutout]


class Review(Body):
    crop: str
    label: str
    photos: list[int]  # those that show the class well enough to train on


class Reply(Body):
    text: Text


class NewPost(Body):
    name: Name
    text: Text


class Post(NewPost):
    id: int
    case_id: int
    created: datetime
    approved: bool


class Topic(Body):
    id: int
    text: str
    crop: str
    label: str | None
    healthy: bool
    drawn: bool
    jpeg: bytes
    posts: list[Post]


class SignIn(Body):
    name: Name
    password: str = Field(max_length=200)


class Signed(Body):
    token: str
