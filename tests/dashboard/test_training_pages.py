import re

import httpx
import pytest
from playwright.sync_api import expect

from services.clinic.client import Farmer
from tests.dashboard.kit import DESKTOP, follow, press, serve_clinic, sign_in
from tests.services.clinic.kit import leaf
from tests.services.federation.federation import Federation
from tests.services.stack import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    running = Federation(tmp_path_factory.mktemp("federation"))
    running.set_up("abc")
    yield running
    for process in running.processes:
        process.stop()
        assert "Traceback" not in process.log, process.log


@pytest.fixture
def door(federation, visit):
    """The coordinator's own certificate authority is not among the browser's."""
    return visit(f"https://127.0.0.1:{federation.port}", ignore_https_errors=True, **DESKTOP)


@pytest.fixture
def page(federation, door):
    sign_in(door, federation.coordinator("password").out.strip())
    expect(door.get_by_role("heading", name="Training")).to_be_visible()
    return door


def badge(page, text):
    return page.locator(".badge", has_text=text)


def test_no_page_gives_anything_without_signing_in(door):
    for name in ("Privacy", "Runs", "Models", "Members", "Training"):
        follow(door, name)
        expect(door).to_have_title(re.compile(name))
        expect(door.get_by_role("heading")).to_have_text(["Sign in"])
    sign_in(door, "guess")
    expect(door.get_by_role("alert")).to_contain_text("password")


def test_inviting_a_member(page):
    follow(page, "Members")
    expect(page.get_by_text("with each other directly, not through the operator")).to_be_visible()
    page.get_by_label("The cooperative's name").fill("Valley")
    press(page, "Invite")
    expect(page.get_by_label("Copy")).to_have_value(re.compile(r"secure-fl member join \S{40}"))
    expect(page.get_by_role("row", name="Valley")).to_contain_text("Invited")


def test_a_run_from_its_start_to_a_clinic(federation, page, start, drawn, tmp_path):
    press(page, "Start the run")
    press(page, "Cancel the run")
    press(page, "Yes, cancel it")
    expect(badge(page, "Cancelled")).to_be_visible()
    follow(page, "Privacy")
    expect(page.get_by_text("This run opened no sum.")).to_be_visible()
    follow(page, "Training")

    federation.start("ab")
    page.evaluate("window.unreloaded = true")
    press(page, "Start the run")
    expect(page.get_by_text("2 of 3 members online")).to_be_visible()
    expect(
        page.locator(".row", has_text=re.compile("Waiting for.*offline")).locator(".badge")
    ).to_have_text(["c"])
    expect(page.get_by_text("so far")).to_be_visible()
    federation.start("c")
    expect(badge(page, "Finished")).to_be_visible()
    expect(page.locator(".matrix tr")).to_have_count(4)
    run = federation.operator.run(2)
    expect(page.locator(".figures b").first).to_have_text(f"{run.report.holdout.accuracy:.1%}")
    assert page.evaluate("window.unreloaded")

    follow(page, "Privacy")
    for arrival in federation.operator.sample(2).received.values():
        expect(page.get_by_text("{:08x} {:08x}".format(*arrival.lanes))).to_be_visible()

    federation.finish(federation.train())
    follow(page, "Runs")
    expect(page.locator("table").first.locator("th")).to_have_text(["", "Run 1", "Run 2", "Run 3"])
    follow(page, "Models")
    published = page.locator(".row", has=badge(page, "Published"))
    expect(published).to_contain_text("Model 3")
    expect(page.get_by_text("When its run ended — Published: it is the first")).to_be_visible()
    press(page, "Roll back")
    expect(published).to_contain_text("Model 2")
    press(page, "Publish")
    expect(published).to_contain_text("Model 3")

    def diagnoses(port):
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=99) as http:
            until(lambda: Farmer(http).about().ready)
            return Farmer(http).diagnose([leaf(drawn, "rust").read_bytes()])

    clinic, port = serve_clinic(start, tmp_path, "--member", federation.folder / "a")
    answer = diagnoses(port)
    clinic.says(str(federation.photos("a")))
    code = federation.coordinator("models", "share").out.strip()
    assert diagnoses(serve_clinic(start, tmp_path / "public", "--follow", code)[1]) == answer
    clinic.stop()
    federation.server.stop()
    clinic, port = serve_clinic(start, tmp_path, "--member", federation.folder / "a")
    assert diagnoses(port) == answer
    clinic.says("The clinic goes on")
