import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.kit import DESKTOP, fits, press
from tests.services.comparison.made_up import HOSTILE, made_up

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    (folder / "comparison.json").write_text(made_up().model_dump_json())
    process = start("compare", "--dashboard", "--out", folder)
    process.says("http://")
    return re.search(r"http://\S+", process.log)[0]


def card(page, title):
    return page.locator(".card", has_text=title)


def test_weights_and_limits_change_the_recommendations(visit, address):
    page = visit(address, **DESKTOP)
    expect(card(page, "Weighted")).to_contain_text("#2 (4 members)")
    expect(page.locator(".stVegaLiteChart :is(canvas, svg.marks)")).to_have_count(2)

    page.get_by_role("slider", name="Weight of F1").press("End")
    expect(card(page, "Weighted")).to_contain_text("#3 (5 members)")

    limit = page.get_by_label("Most Wh, estimated")
    limit.fill("0.5")
    limit.press("Enter")
    expect(card(page, "Best F1")).to_contain_text("Nothing fits")

    with page.expect_download() as download:
        press(page, "Download as CSV")
    assert "watt_hours_estimated" in download.value.path().read_text("utf-8-sig")


def test_it_fits_a_phone_and_names_stay_text(visit, address):
    page = visit(address)
    expect(page.locator(".matrix")).to_contain_text(HOSTILE)
    expect(page.locator(".note")).to_contain_text(HOSTILE)
    assert fits(page)
