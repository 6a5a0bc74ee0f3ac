import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.services.comparison.made_up import HOSTILE, made_up

pytestmark = pytest.mark.slow
PATIENCE = 120_000  # milliseconds


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    (folder / "comparison.json").write_text(made_up().model_dump_json())
    command = [
        Path(sys.executable).with_name("secure-fl"),
        "compare",
        "--dashboard",
        "--out",
        folder,
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        try:
            yield next(line for line in server.stderr if b"http://" in line).split()[-1].decode()
        finally:
            server.terminate()


def test_weights_and_limits_change_the_recommendations(address):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(PATIENCE)
        page.goto(address)

        def card(title):
            return expect(page.locator(".card", has_text=title))

        card("Weighted").to_contain_text("#2 members 4", timeout=PATIENCE)
        expect(page.locator(".stVegaLiteChart :is(canvas, svg.marks)")).to_have_count(
            2, timeout=PATIENCE
        )
        expect(page.locator(".matrix")).to_contain_text(HOSTILE, timeout=PATIENCE)

        page.get_by_role("slider", name="Weight of F1").press("End")
        card("Weighted").to_contain_text("#3 members 5", timeout=PATIENCE)

        limit = page.get_by_label("Most Wh, estimated")
        limit.fill("0.5")
        limit.press("Enter")
        card("Best F1").to_contain_text("Nothing fits", timeout=PATIENCE)

        with page.expect_download() as download:
            page.get_by_text("Download as CSV").click()
        assert "watt_hours_estimated" in download.value.path().read_text("utf-8-sig")
