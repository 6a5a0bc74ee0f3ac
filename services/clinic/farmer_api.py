"""Routes that need no account. A case's own routes need its key."""

from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Path, Query, UploadFile
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.formparsers import MultiPartParser

from services.calls import Refused
from services.clinic import advice, board
from services.clinic.cases import Arrival
from services.clinic.clinic import Clinic
from services.clinic.languages import N_, Language
from services.clinic.limits import RateLimit
from services.clinic.schema import (
    MAX_BODY,
    MAX_PHOTO_BYTES,
    MAX_PHOTO_MEGABYTES,
    MAX_PHOTOS,
    MAX_TEXT,
    About,
    Advice,
    Answer,
    Case,
    Consent,
    NewPost,
    Opened,
    Reply,
    Topic,
)

# Starlette would put an upload of over a megabyte in a temporary file.
MultiPartParser.spool_max_size = MAX_BODY


def _token(header: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    return header.credentials


def _photos(photos: Annotated[list[UploadFile], File()]) -> list[bytes]:
    if len(photos) > MAX_PHOTOS:
        raise Refused(413, f"Send at most {MAX_PHOTOS} photos of one plant.")
    if any((photo.size or 0) > MAX_PHOTO_BYTES for photo in photos):
        raise Refused(413, f"A photo is over {MAX_PHOTO_MEGABYTES} MB. Send a smaller copy.")
    return [photo.file.read() for photo in photos]


Token = Annotated[str, Depends(_token)]
Photos = Annotated[list[bytes], Depends(_photos)]
Number = Annotated[int, Path(ge=0, lt=2**31)]
Page = Annotated[int, Query(ge=0, lt=2**20)]


def farmer_routes(clinic: Clinic) -> APIRouter:
    routes = APIRouter(prefix="/v1")
    # A whole village may be behind one address.
    sending = [Depends(RateLimit(60, seconds=3600))]
    writing = [Depends(RateLimit(60, seconds=600))]

    @routes.get("/about")
    def about() -> About:
        """The crops and classes that the model knows."""
        doctor = clinic.doctor
        return About(
            ready=bool(doctor.crops),
            crops=list(doctor.crops),
            drawn=doctor.drawn,
            keep_days=clinic.keep_days,
        )

    @routes.post("/diagnosis")
    def diagnose(photos: Photos, crop: Annotated[str | None, Form()] = None) -> Answer:
        """One answer for the photos of one plant. They are not kept."""
        return clinic.doctor.examine(photos, crop)

    @routes.get("/advice")
    def read_advice(label: str, crop: str = "", language: Language = "en") -> Advice | None:
        with clinic.database.session() as session:
            return advice.find(session, crop, label, clinic.doctor.healthy(crop, label), language)

    @routes.post("/cases", dependencies=sending, status_code=201)
    def open_case(
        photos: Photos,
        crop: Annotated[str | None, Form()] = None,
        question: Annotated[str, Form(max_length=MAX_TEXT)] = "",
        language: Annotated[Language, Form()] = "en",
        review: Annotated[bool, Form(description="Consent that experts see the photos")] = False,
        training: Annotated[bool, Form(description="Consent to train on them")] = False,
        board: Annotated[bool, Form(description="Consent to show other farmers")] = False,
    ) -> Opened:
        if not review:
            raise Refused(400, N_("To ask an expert, agree that an expert may see your photos."))
        arrival = Arrival.of(photos, clinic.doctor.examine(photos, crop), crop_given=bool(crop))
        consent = Consent(training=training, board=board)
        with clinic.cases() as cases:
            return Opened(key=cases.open(arrival, question.strip(), consent, language))

    @routes.get("/case")
    def read_case(key: Token) -> Case:
        with clinic.cases() as cases:
            return cases.view(cases.by_key(key))

    @routes.post("/case/messages", dependencies=writing)
    def reply(key: Token, reply: Reply) -> None:
        with clinic.cases() as cases:
            cases.say(cases.by_key(key), reply.text)

    @routes.post("/case/photos", dependencies=sending)
    def add_photos(key: Token, photos: Photos) -> None:
        with clinic.cases() as cases:
            case = cases.by_key(key)  # before the costly part, which must not hold the database
        known = any(crop.name == case.crop for crop in clinic.doctor.crops)  # models change
        crop = case.crop if case.crop_given and known else None
        arrival = Arrival.of(photos, clinic.doctor.examine(photos, crop))
        with clinic.cases() as cases:
            cases.add_photos(cases.by_key(key), arrival)

    @routes.put("/case/consent")
    def set_consent(key: Token, consent: Consent) -> None:
        with clinic.cases() as cases:
            cases.set_consent(cases.by_key(key), consent)

    @routes.delete("/case")
    def delete_case(key: Token) -> None:
        with clinic.cases() as cases:
            cases.delete(cases.by_key(key))

    @routes.get("/board")
    def read_board(page: Page = 0) -> list[Topic]:
        with clinic.cases() as cases:
            return board.topics(cases, page)

    @routes.post("/board/{number}/posts", dependencies=writing, status_code=202)
    def answer_topic(number: Number, post: NewPost) -> None:
        """It shows once an expert has approved it."""
        with clinic.cases() as cases:
            board.answer(cases, number, post)

    return routes
