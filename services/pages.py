"""Where the services meet the dashboard, which they name and never import."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp

from services.comparison.results import Comparison
from services.coordinator.client import Operator


@dataclass(frozen=True)
class Demo:
    """The demo's pages are on loopback and open already signed in."""

    operator: Operator
    expert: str  # a token
    samples: list[Path]
    drawn: bool


@dataclass(frozen=True)
class Site:
    """The APIs that one process has pages for."""

    coordinator: ASGIApp | None = None
    clinic: ASGIApp | None = None
    demo: Demo | None = None
    comparison: Comparison | None = None


def pages(site: Site) -> ASGIApp:
    """Streamlit allows one of these in a process."""
    app: ASGIApp = pkgutil.resolve_name("dashboard.server:create")(site)
    return app


def mount_dashboard(app: FastAPI) -> None:
    """Add the operator's pages to the coordinator's API."""

    @app.get("/", include_in_schema=False)
    def home() -> RedirectResponse:
        return RedirectResponse("dashboard/")

    app.mount("/dashboard", pages(Site(coordinator=app)))
