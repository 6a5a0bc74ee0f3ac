"""The median time of a request over loopback, against limits of our own."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import httpx

from benchmarks.deployment import Deployment
from benchmarks.processes import LOOPBACK, SECURE_FL, free_port, listens, running, wait_for
from benchmarks.rows import Row, seconds
from services.clinic import experts
from services.clinic.client import Expert, Farmer
from services.clinic.schema import Review
from services.clinic.tables import open_database

PROMPT, WITH_PHOTOS = 50, 500  # milliseconds
CASES = 40  # more than a page, and within one address's hourly limit


def timed(limit: float, requests: Mapping[str, Callable[[], object]]) -> Iterator[Row]:
    for name, request in requests.items():
        yield Row(name, "ms", limit, 1e3 * statistics.median(seconds(request) for _ in range(5)))


def of_coordinator(federation: Deployment) -> Iterator[Row]:
    operator, member = federation.operator, federation.members[0]
    with member.connect() as http:
        requests: dict[str, Callable[[], object]] = {
            "GET /v1/runs": operator.runs,
            "GET /v1/runs/1/sample": lambda: operator.sample(1),
            "GET /v1/members": operator.members,
            "GET /v1/charters": operator.charters,
            "GET /v1/models": operator.models,
            "GET /v1/models/1/file": lambda: operator.model_file(1),
            "GET /v1/audit": operator.audit,
            "POST /v1/invitations": lambda: operator.invite("newcomer"),
            "GET /v1/charter": lambda: member.offered_charter(http),
            "GET /v1/published": lambda: http.get("/v1/published").raise_for_status(),
        }
        yield from timed(PROMPT, requests)


def of_clinic(model: Path, photo: bytes, home: Path) -> Iterator[Row]:
    with open_database(home).session() as session:
        password = experts.add(session, "expert")
    port = free_port()
    options = ["--model", model, "--home", home, "--host", LOOPBACK, "--port", port]
    with (
        running([SECURE_FL, "clinic", "serve", *options], home / "log"),
        httpx.Client(base_url=f"http://{LOOPBACK}:{port}", trust_env=False, timeout=300) as http,
    ):
        wait_for(lambda: listens(port), limit=300)
        anyone, expert = Farmer(http), Expert(http, Expert(http).sign_in("expert", password))
        crop = anyone.about().crops[0]
        for number in range(1, CASES + 1):
            farmer = Farmer(http, anyone.open_case([photo], review=True, board=True))
            if number % 2:
                expert.review(number, Review(crop=crop.name, label=crop.classes[0], photos=[]))
                expert.publish(number, "What is this?")
        yield from timed(
            PROMPT,
            {
                "GET /v1/about": anyone.about,
                "GET /v1/advice": lambda: anyone.advice(crop.name, crop.classes[0], "en"),
                "GET /v1/case": farmer.case,
                "POST /v1/case/messages": lambda: farmer.reply("And now?"),
                "GET /v1/board": anyone.board,
                "GET /v1/experts/cases": expert.queue,
                "GET /v1/experts/cases/1": lambda: expert.case(1),
                "GET /v1/experts/posts": expert.posts,
            },
        )
        yield from timed(
            WITH_PHOTOS,
            {
                "POST /v1/diagnosis, 12 MP": lambda: anyone.diagnose([photo]),
                "POST /v1/cases, 12 MP": lambda: anyone.open_case([photo], review=True),
            },
        )
