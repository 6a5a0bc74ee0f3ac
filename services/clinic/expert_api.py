"""Routes for experts who have signed in."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request

from services.calls import Refused
from services.clinic import advice, board, experts
from services.clinic.clinic import Clinic
from services.clinic.farmer_api import Number, Page, Token
from services.clinic.languages import Language
from services.clinic.limits import RateLimit
from services.clinic.queue import queue
from services.clinic.schema import (
    AdviceText,
    Case,
    Post,
    Queued,
    Reply,
    Review,
    Signed,
    SignIn,
    Status,
)


def _private(request: Request) -> None:
    if not (request.client and experts.is_private(str(request.url), request.client.host)):
        raise Refused(403, experts.IN_THE_CLEAR)


def expert_routes(clinic: Clinic) -> APIRouter:
    def signed_in(token: Token) -> str:
        with clinic.database.session() as session:
            return experts.signed_in(session, token)

    def check_class(crop: str, label: str) -> None:
        if not any(known.name == crop and label in known.classes for known in clinic.doctor.crops):
            raise Refused(400, "The model has no such class. Name the disease in a message.")

    door = APIRouter(prefix="/v1/experts", dependencies=[Depends(_private)])
    routes = APIRouter(dependencies=[Depends(signed_in)])

    @door.post("/sessions", dependencies=[Depends(RateLimit(10, seconds=60))])
    def sign_in(given: SignIn) -> Signed:
        with clinic.database.session() as session:
            return Signed(token=experts.sign_in(session, given.name, given.password))

    @routes.get("/session")
    def who(expert: Annotated[str, Depends(signed_in)]) -> str:
        return expert

    @routes.delete("/session")
    def sign_out(token: Token) -> None:
        with clinic.database.session() as session:
            experts.sign_out(session, token)

    @routes.get("/cases")
    def read_queue(status: Status = "waiting", page: Page = 0) -> list[Queued]:
        with clinic.cases() as cases:
            return queue(cases, status, page)

    @routes.get("/cases/{number}")
    def read_case(number: Number) -> Case:
        with clinic.cases() as cases:
            return cases.view(cases.by_number(number), large=True)

    @routes.delete("/cases/{number}")
    def delete_case(number: Number) -> None:
        with clinic.cases() as cases:
            cases.delete(cases.by_number(number))

    @routes.put("/cases/{number}/label")
    def review(number: Number, review: Review, expert: Annotated[str, Depends(signed_in)]) -> None:
        check_class(review.crop, review.label)
        healthy = clinic.doctor.healthy(review.crop, review.label)
        with clinic.cases() as cases:
            cases.review(cases.by_number(number), review, healthy, expert)

    @routes.post("/cases/{number}/messages")
    def reply(number: Number, reply: Reply, expert: Annotated[str, Depends(signed_in)]) -> None:
        with clinic.cases() as cases:
            cases.say(cases.by_number(number), reply.text, expert)

    @routes.post("/cases/{number}/retake")
    def ask_for_retake(number: Number) -> None:
        with clinic.cases() as cases:
            cases.ask_for_retake(cases.by_number(number))

    @routes.put("/cases/{number}/topic")
    def publish(number: Number, topic: Reply) -> None:
        with clinic.cases() as cases:
            board.publish(cases.by_number(number), topic.text)

    @routes.delete("/cases/{number}/topic")
    def withdraw(number: Number) -> None:
        with clinic.cases() as cases:
            cases.by_number(number).leave_board()

    @routes.get("/posts")
    def read_posts(page: Page = 0) -> list[Post]:
        with clinic.cases() as cases:
            return board.posts(cases, page)

    @routes.post("/posts/{number}/approval")
    def approve(number: Number) -> None:
        with clinic.cases() as cases:
            board.find_post(cases, number).approved = True

    @routes.delete("/posts/{number}")
    def remove(number: Number) -> None:
        with clinic.cases() as cases:
            cases.session.delete(board.find_post(cases, number))

    @routes.put("/advice")
    def write_advice(
        text: AdviceText,
        expert: Annotated[str, Depends(signed_in)],
        label: str,
        crop: str = "",
        language: Language = "en",
    ) -> None:
        check_class(crop, label)
        with clinic.database.session() as session:
            advice.write(session, crop, label, language, text, expert)

    door.include_router(routes)
    return door
