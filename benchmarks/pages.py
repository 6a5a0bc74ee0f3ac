"""Each page in Chromium, from asking for it until it is drawn, with little data and with much."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
from playwright.sync_api import Page, sync_playwright
from sqlalchemy import insert

from benchmarks import folders, history
from benchmarks.deployment import deployed
from benchmarks.processes import LOOPBACK, SECURE_FL, free_port, listens, running, wait_for
from benchmarks.rows import Row, quickest, seconds
from secure_fl.photos.scan import scan
from services.clinic import experts
from services.clinic.client import Expert, Farmer
from services.clinic.schema import Review
from services.clinic.tables import Table, open_database
from services.coordinator.views import RunOrder

LOAD, PRESS = 2, 1  # our own limits in seconds, for a page and for a step within one
CASES = 5000
OPERATOR = {  # each page, and the last thing that it draws
    "training": "text=Start the run",
    "privacy": "text=The sum",
    "runs": ".matrix",
    "models": "text=Model card",
    "members": "text=Fingerprint >> nth=1",
}
DRAWN = """document.querySelector("[data-test-script-state=notRunning]")
    && !document.querySelector("[data-testid=stSkeleton]")
    && [...document.querySelectorAll(".stVegaLiteChart")].every(chart => chart.firstChild)"""


@dataclass(frozen=True)
class Visitor:
    """One browser tab. It keeps its cache, so the best of two visits is a second visit."""

    page: Page

    def sees(self, content: str) -> None:
        self.page.locator(content).first.wait_for()
        self.page.wait_for_function(DRAWN)

    def opens(self, url: str, content: str) -> None:
        self.page.goto(url, wait_until="commit")
        self.sees(content)

    def load(self, name: str, url: str, content: str) -> Row:
        return Row(name, "s", LOAD, *quickest(partial(self.opens, url, content), repeats=2))

    def step(self, name: str, act: Callable[[], object], content: str) -> Row:
        return Row(name, "s", PRESS, seconds(act) + seconds(partial(self.sees, content)))

    def press(self, name: str, button: str, content: str) -> Row:
        return self.step(
            name, self.page.locator(f"button:has-text('{button}')").first.click, content
        )


def operators_pages(visitor: Visitor, url: str, size: str) -> Iterator[Row]:
    for name, content in OPERATOR.items():
        path = name * (name != "training")
        yield visitor.load(f"Operator: {name}, {size}", f"{url}/dashboard/{path}", content)


def clinics_pages(visitor: Visitor, url: str, key: str, photo: Path, size: str) -> Iterator[Row]:
    yield visitor.load(f"Farmer: check a plant, {size}", url, "text=Take a photo")
    send = partial(visitor.page.set_input_files, "input[type=file]", photo)
    yield visitor.step(f"Farmer: a 12 MP photo to its answer, {size}", send, ".verdict")
    yield visitor.load(f"Farmer: a case, {size}", f"{url}/case?key={key}", "text=Delete this case")
    yield visitor.load(f"Farmer: community, {size}", f"{url}/community", "text=Write an answer")
    yield visitor.load(f"Expert: queue, {size}", f"{url}/experts", ".entry")
    yield visitor.press(f"Expert: community, {size}", "Community", "button:has-text('Remove')")
    yield visitor.press(f"Expert: advice, {size}", "Advice", "text=Every farmer sees this")
    visitor.press("", "Waiting", ".entry")
    yield visitor.press(f"Expert: a case, {size}", "Open", "text=Delete the case")


def first_cases(url: str, password: str, photo: bytes) -> tuple[str, str]:
    """One case on the board and one that waits. It gives the first's key and an expert's token."""
    with httpx.Client(base_url=url, trust_env=False, timeout=300) as http:
        farmer, expert = Farmer(http), Expert(http, Expert(http).sign_in("expert", password))
        key, _ = (farmer.open_case([photo], review=True, board=True) for _ in range(2))
        crop = farmer.about().crops[0]
        expert.review(1, Review(crop=crop.name, label=crop.classes[0], photos=[]))
        expert.publish(1, "What is this?")
        farmer.post(1, "A neighbour", "Mine have it too.")
    return key, expert.token


def more_cases(clinic: Path) -> None:
    """Copies of the first. All wait for an expert, and all are on the board with an answer."""
    with open_database(clinic).session() as session:
        for name in ("cases", "photos", "posts"):
            table = Table.metadata.tables[name]
            first = dict(session.execute(table.select().limit(1)).mappings().one())
            first |= {"status": "waiting", "approved": True}  # a table ignores what it lacks
            numbers = range(3, CASES + 1)
            rows = [first | {"id": n, "case_id": n, "key": b"%d" % n} for n in numbers]
            session.execute(insert(table), rows)


def measure(photos: Path, scratch: Path) -> Iterator[Row]:
    leaves, model, clinic = (
        photos / "tomato/test",
        scratch / "model.safetensors",
        scratch / "clinic",
    )
    leaf = scan(leaves).photos[0]
    (phone,) = folders.enlarged([leaf], scratch / "phone").glob("*/*")
    with ExitStack() as stack:

        def serve(*command: object) -> str:
            port = free_port()
            stack.enter_context(running([SECURE_FL, *command, "--port", port], scratch / "log"))
            wait_for(lambda: listens(port), limit=600)
            return f"http://{LOOPBACK}:{port}"

        federation = stack.enter_context(deployed(scratch, [leaves] * 3))
        members = federation.start(*federation.members)
        model.write_bytes(federation.operator.model_file(federation.train(RunOrder()).id))
        members.kill()
        coordinator = federation.home.setup.address
        trade_off = serve(
            "compare",
            leaves,
            "--members",
            "3,5",
            "--repeats",
            1,
            "--out",
            scratch / "c",
            "--dashboard",
        )
        with open_database(clinic).session() as session:
            password = experts.add(session, "expert")
        url = serve("clinic", "serve", "--model", model, "--home", clinic, "--host", LOOPBACK)
        key, token = first_cases(url, password, leaf.path.read_bytes())

        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium"), args=["--no-proxy-server"]
        )
        visitor = Visitor(browser.new_page(ignore_https_errors=True))
        visitor.page.set_default_timeout(300_000)
        yield visitor.load("Operator: sign-in", coordinator, "text=Password")
        yield visitor.load("Trade-off", trade_off, ".stVegaLiteChart :is(canvas, svg.marks)")
        for name, value in (("operator", federation.home.password), ("expert", token)):
            visitor.page.evaluate(f"keepToken('secure-fl-{name}', '{value}')")
        yield from operators_pages(visitor, coordinator, "1 run")
        history.grow(federation.home)
        yield from operators_pages(visitor, coordinator, f"{history.RUNS} runs")
        yield from clinics_pages(visitor, url, key, phone, "2 cases")
        more_cases(clinic)
        yield from clinics_pages(visitor, url, key, phone, f"{CASES:,} cases")
