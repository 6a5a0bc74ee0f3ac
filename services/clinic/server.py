"""The clinic as one web app: its API, its pages and its upkeep."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

from secure_fl.errors import SecureFLError
from services.calls import Refused
from services.clinic.clinic import Clinic
from services.clinic.doctor import Fetch
from services.clinic.expert_api import expert_routes
from services.clinic.farmer_api import farmer_routes
from services.clinic.limits import LimitSending
from services.clinic.schema import MAX_BODY
from services.pages import Demo, Site, pages
from services.web import create_api

log = logging.getLogger(__name__)


def clinic_api(clinic: Clinic) -> FastAPI:
    api = create_api("Crop clinic", max_body=MAX_BODY)
    api.add_middleware(LimitSending, times=300, seconds=60)
    api.include_router(farmer_routes(clinic))
    api.include_router(expert_routes(clinic))

    @api.api_route(
        "/v1/{_path:path}", methods=["GET", "POST", "PUT", "DELETE"], include_in_schema=False
    )
    def unknown(_path: str) -> None:
        """Or else the pages would answer."""
        raise Refused(404, "The clinic has no such route for this method. See docs/clinic.md.")

    return api


def clinic_app(clinic: Clinic, fetch: Fetch | None = None, demo: Demo | None = None) -> FastAPI:
    """With `fetch`, it follows the published model."""

    def expire() -> float:
        with clinic.cases() as cases:
            cases.expire()
        return 3600

    def follow() -> float:
        if fetch and clinic.doctor.follow(fetch, clinic.model_copy):
            log.info("Diagnosing with the model that is published now.")
        return 1 if demo else 300 if clinic.doctor.crops else 5

    @asynccontextmanager
    async def upkeep(_app: FastAPI) -> AsyncIterator[None]:
        chores = [asyncio.create_task(_repeat(chore)) for chore in (expire, follow)]
        yield
        for chore in chores:
            chore.cancel()

    app = clinic_api(clinic)
    app.include_router(APIRouter(lifespan=upkeep))
    app.mount("/", pages(Site(clinic=app, demo=demo)))
    return app


async def _repeat(chore: Callable[[], float]) -> None:
    """A chore gives the seconds until it is due again. A problem that lasts is told once."""
    problem = ""
    while True:
        try:
            pause, problem = await asyncio.to_thread(chore), ""
        except (SecureFLError, OSError) as error:
            if str(error) != problem:
                log.warning("%s The clinic goes on, and will try again.", error)
            pause, problem = 30, str(error)
        except Exception:  # or else the task would end in silence, and cases would never expire
            log.exception("The clinic goes on, and will try again.")
            pause = 300
        await asyncio.sleep(pause)
