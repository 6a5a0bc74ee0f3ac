"""The median time of each kind of request over loopback, against limits of our own."""

import re
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.processes import LOOPBACK, SECURE_FL, free_port, listens, running, wait_for
from benchmarks.rows import Row
from secure_fl.federation.identity import Identity
from services.calls import call
from services.clinic import experts
from services.clinic.client import Expert, Farmer
from services.clinic.schema import Review
from services.clinic.tables import open_database
from services.codes import Code
from services.connection import CHUNK, connect
from services.coordinator.api import create_app
from services.coordinator.client import Operator
from services.coordinator.home import CoordinatorHome
from services.coordinator.service import Service
from services.coordinator.views import RunOrder
from services.member.link import Link
from services.web import Server, in_background, listen

PROMPT, BULKY = 50, 500  # milliseconds; the second for a request that moves over a megabyte
REPEATS = 5
CASES = 40  # more than a page, and within one address's hourly limit


class Stopwatch:
    """Times each request of the clients that it watches, to the answer's last byte."""

    def __init__(self) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)
        self._bulky: set[str] = set()

    def watch(self, http: httpx.Client) -> httpx.Client:
        http.event_hooks = {"request": [self._start], "response": [self._stop]}
        return http

    def rows(self, note: str = "") -> Iterator[Row]:
        for name, times in self.times.items():
            limit = BULKY if name in self._bulky else PROMPT
            yield Row(f"{name} {note}".strip(), "ms", limit, 1e3 * statistics.median(times))

    def _start(self, _request: httpx.Request) -> None:
        self._since = time.perf_counter()

    def _stop(self, response: httpx.Response) -> None:
        request, received = response.request, len(response.read())
        took = time.perf_counter() - self._since
        path = re.sub(r"/\d+", "/N", request.url.path) + "?limit" * ("limit" in request.url.params)
        if response.is_success:  # a member's first request only fetches a challenge
            self.times[name := f"{request.method} {path}"].append(took)
            if received + int(request.headers.get("Content-Length", 0)) > 1e6:
                self._bulky.add(name)


def of_coordinator(home: CoordinatorHome, note: str) -> Iterator[Row]:
    """Every route. The server runs in this process, so that a member can be posted any bytes."""
    service, stopwatch = Service(home), Stopwatch()
    app = create_app(service)
    with (
        listen(LOOPBACK, 0) as listener,
        in_background(Server(app, home.certificate()), listener),
    ):
        address = f"https://{LOOPBACK}:{listener.getsockname()[1]}"
        anyone = stopwatch.watch(connect(address, home.anchor))
        operator = Operator(anyone, home.password)
        for number in range(REPEATS):
            name, key = f"visitor {number}", Identity.generate()
            secret = Code.parse(operator.invite(name).code).secret
            enrolment = {"secret": secret.hex(), "key": key.public.hex()}
            call(anyone, "POST", "/v1/enrolments", json=enrolment)
            operator.issue_charter()
            with stopwatch.watch(connect(address, home.anchor, key)) as member:
                _as_member(member, name, service)
            operator.revoke(name)
        for _ in range(REPEATS):
            for path in ("health", "anchor"):
                call(anyone, "GET", f"/v1/{path}")
            _as_operator(Operator(anyone, Operator.sign_in(anyone, home.password)))

    for path, methods in app.openapi()["paths"].items():
        path = re.sub(r"{\w+}", "N", path.replace("{route}", "pull-messages"))
        for route in (f"{method.upper()} {path}" for method in methods):
            assert route in stopwatch.times or path == "/v1/openapi.json", f"{route} is not timed"
    yield from stopwatch.rows(note)


def _as_member(http: httpx.Client, name: str, service: Service) -> None:
    for path in ("charter", "published", "models/1/release", "models/1/file"):
        call(http, "GET", f"/v1/{path}")
    link = Link(http)
    link.heartbeat()
    service.link.post({name: bytes(CHUNK)})  # no run is under way, so the event loop is idle
    request = link.receive()
    assert request
    link.reply(request, b"1" * CHUNK)
    service.link.post({})


def _as_operator(operator: Operator) -> None:
    for listing in (operator.runs, operator.models, operator.charters):
        listing()
        listing(limit=1)
    operator.members()
    operator.audit()
    operator.sample(1)
    operator.publish(next(model.id for model in operator.models() if not model.published))
    operator.roll_back()
    run = operator.train(RunOrder()).id
    operator.run(run)
    operator.proceed(run)
    operator.cancel(run)


def of_clinic(model: Path, photo: bytes, home: Path) -> Iterator[Row]:
    with open_database(home).session() as session:
        password = experts.add(session, "expert")
    port, stopwatch = free_port(), Stopwatch()
    options = ["--model", model, "--home", home, "--host", LOOPBACK, "--port", port]
    with (
        running([SECURE_FL, "clinic", "serve", *options], home / "log"),
        httpx.Client(base_url=f"http://{LOOPBACK}:{port}", trust_env=False, timeout=300) as http,
    ):
        wait_for(lambda: listens(port), limit=300)
        anyone, expert = Farmer(http), Expert(http, Expert(http).sign_in("expert", password))
        crop = anyone.about().crops[0]
        stopwatch.watch(http)
        for number in range(1, CASES + 1):
            farmer = Farmer(http, anyone.open_case([photo], review=True, board=True))
            if number % 2:
                expert.review(number, Review(crop=crop.name, label=crop.classes[0], photos=[]))
                expert.publish(number, "What is this?")
        for _ in range(REPEATS):
            anyone.about()
            anyone.diagnose([photo])
            anyone.advice(crop.name, crop.classes[0], "en")
            anyone.board()
            farmer.case()
            farmer.reply("And now?")
            expert.queue()
            expert.case(1)
            expert.posts()
    yield from stopwatch.rows("(clinic)")
