"""The coordinator's routes, grouped by who may call them."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.responses import FileResponse

from services.calls import Refused
from services.codes import Anchor
from services.coordinator import views
from services.coordinator.membership import view_of
from services.coordinator.service import Service
from services.following import SignedRelease
from services.parcel import BULLETIN_HEADER, POLL_SECONDS
from services.web import create_api

MAX_BODY = 1024**2
BINARY, PROTOBUF = "application/octet-stream", "application/protobuf"

Limit = Annotated[int | None, Query(ge=1, lt=2**63, description="Only this many, the newest.")]


def create_app(service: Service) -> FastAPI:
    app = create_api("secure-fl coordinator", max_body=MAX_BODY)
    app.router.lifespan_context = service.lifespan
    for routes in (_anyone, _members, _models, _operator):
        app.include_router(routes(service), prefix="/v1")

    @app.get("/v1/openapi.json", dependencies=[Depends(service.access.operator)])
    def specification() -> dict[str, Any]:
        return app.openapi()

    return app


def _anyone(service: Service) -> APIRouter:
    routes = APIRouter(tags=["anyone"])

    @routes.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @routes.get("/anchor")
    def anchor() -> Anchor:
        """The coordinator's public keys, to be checked against the pin in a code."""
        return service.home.anchor

    @routes.post("/enrolments")
    def enrol(enrolment: views.Enrolment) -> views.Welcome:
        """Spend an invitation to register a key."""
        return views.Welcome(name=service.membership.enrol(enrolment))

    @routes.post("/sessions")
    def sign_in(credentials: views.Credentials) -> views.Token:
        """Trade the operator's password for a token that lasts twelve hours."""
        return views.Token(token=service.access.sign_in(credentials.password))

    return routes


def _members(service: Service) -> APIRouter:
    routes = APIRouter(tags=["members"])
    member = Depends(service.access.member)

    @routes.get("/charter", dependencies=[member])
    def charter() -> Response:
        """The latest edition, in the bytes that its fingerprint covers."""
        if not (latest := service.membership.charter()):
            raise Refused(404, "The operator has not issued the charter yet. Try again later.")
        return Response(latest.to_bytes(), media_type=BINARY)

    async def bulletin() -> str:
        return (await asyncio.to_thread(service.bulletin)).model_dump_json()

    @routes.post("/fleet/{route}")
    async def fleet(route: str, request: Request, name: Annotated[str, member]) -> Response:
        """Flower's Fleet API: heartbeats, and pulling and pushing messages and objects."""
        service.link.heard[name] = time.monotonic()
        body = await request.body()
        if route != "pull-messages":
            return Response(service.link.serve(name, route, body), media_type=PROTOBUF)
        woken = service.link.watch(name)  # before the bulletin is read, so that no news slips by
        if not woken.is_set() and request.headers.get(BULLETIN_HEADER) == await bulletin():
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), POLL_SECONDS)
            await asyncio.to_thread(service.access.member, request)  # it may be revoked by now
        answer = service.link.serve(name, route, body)
        return Response(answer, media_type=PROTOBUF, headers={BULLETIN_HEADER: await bulletin()})

    return routes


def _models(service: Service) -> APIRouter:
    routes = APIRouter(tags=["members, or anyone for a shared model"])
    catalogue = service.catalogue

    def admit(request: Request, model: int | None) -> None:
        if not (service.home.setup.shared and model == catalogue.published()):
            service.access.insider(request)

    @routes.get("/published", response_model=SignedRelease)
    def published(request: Request) -> SignedRelease | Response:
        """The published model's signed hash and card; status 204 while there is none."""
        admit(request, model := catalogue.published())
        return catalogue.release(model) if model else Response(status_code=204)

    @routes.get("/models/{model}/release")
    def release(model: int, request: Request) -> SignedRelease:
        admit(request, model)
        return catalogue.release(model)

    @routes.get("/models/{model}/file")
    def model_file(model: int, request: Request) -> FileResponse:
        """Without the pretrained weights. It takes a `Range` header."""
        release(model, request)
        if not (file := service.home.model_file(model)).is_file():
            raise Refused(404, f"The file of model {model} is lost. The operator can restore it.")
        return FileResponse(file, media_type=BINARY)

    return routes


def _operator(service: Service) -> APIRouter:
    routes = APIRouter(tags=["operator"], dependencies=[Depends(service.access.operator)])
    membership, catalogue = service.membership, service.catalogue
    routes.post("/runs")(service.train)
    routes.post("/runs/{run}/cancel")(service.cancel)
    routes.post("/runs/{run}/proceed")(service.proceed)
    routes.get("/runs/{run}/sample")(service.runs.sample)
    routes.get("/members")(service.members)
    routes.post("/invitations")(membership.invite)
    routes.post("/models/{model}/publish")(catalogue.publish)
    routes.post("/models/roll-back")(catalogue.roll_back)
    routes.get("/audit")(service.home.audit)

    @routes.get("/runs")
    def runs(limit: Limit = None) -> list[views.RunView]:
        return list(map(service.live, service.runs.views(limit)))

    @routes.get("/runs/{run}")
    def run(run: int) -> views.RunView:
        return service.live(service.runs.view(run))

    @routes.get("/models")
    def models(limit: Limit = None) -> list[views.ModelView]:
        return catalogue.models(limit)

    @routes.post("/revocations")
    def revoke(revocation: views.Revocation) -> views.MemberView:
        return membership.revoke(revocation.name)

    @routes.get("/charters")
    def charters(limit: Limit = None) -> list[views.CharterView]:
        return list(map(view_of, membership.charters(limit)))

    @routes.post("/charters")
    def issue_charter(amendment: views.Amendment) -> views.CharterView:
        return view_of(membership.issue(amendment))

    return routes
