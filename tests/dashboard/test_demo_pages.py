import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from secure_fl.models.backbones import pin
from secure_fl.models.pinned import DEFAULT_BACKBONE
from tests.dashboard.kit import DESKTOP, follow

pytestmark = pytest.mark.slow


@pytest.fixture
def address():
    command = [Path(sys.executable).with_name("secure-fl"), "demo", "--port", "0"]
    # With the hub switched off it draws its leaves; the weights must be on the disk by then.
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    pin(DEFAULT_BACKBONE)
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as demo:
        try:
            yield re.search(r"http://\S+", next(x for x in demo.stdout if "http://" in x))[0]
        finally:
            demo.terminate()


def test_the_demo_trains_then_diagnoses_a_sample_and_says_that_it_is_drawn(address, visit):
    page = visit(address, **DESKTOP)
    drawn = page.get_by_text("This demo uses leaves drawn by code")
    expect(page.get_by_text("Finished", exact=True)).to_be_visible()
    expect(drawn).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as CSV").click()
    assert download.value.suggested_filename.startswith("drawn-leaves")
    follow(page, "Try it on a photo")
    page.get_by_role("button", name="Try", exact=True).nth(2).click()
    expect(page.locator(".verdict")).to_contain_text("Trained on drawn leaves")
    expect(page.locator(".verdict h1")).to_have_text("Rust")
    expect(drawn).to_be_visible()
    menu = page.locator(".st-key-top a")
    english = menu.all_inner_texts()
    page.get_by_text("Kiswahili").click()
    for link, words in zip(menu.all(), english, strict=True):
        expect(link).not_to_have_text(words)
    follow(page, "Mafunzo")
    expect(menu).to_have_text(english)
