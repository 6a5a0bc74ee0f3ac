import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.kit import PATIENCE, PHONE
from tests.services.federation.federation import Process


@pytest.fixture(scope="module")
def browser():
    """`clinic.test` is this machine too, but a browser treats it as another."""
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP clinic.test 127.0.0.1", "--no-proxy-server"],
        )


@pytest.fixture
def visit(browser):
    """Open a page as a new visitor, on a phone unless told otherwise."""
    pages = []

    def open_page(url=None, **options):
        page = browser.new_context(**PHONE | options).new_page()
        page.set_default_timeout(PATIENCE)
        pages.append(page)
        if url:
            page.goto(url)
        return page

    yield open_page
    for page in pages:
        text = page.inner_text("body")
        page.context.close()
        print(f"--- {page.url}\n{text}")
        assert "Traceback" not in text and "Something went wrong" not in text


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Run a command in a process of its own, until the module's tests end."""
    processes = []

    def started(*arguments):
        processes.append(Process(tmp_path_factory.mktemp("process"), arguments))
        return processes[-1]

    yield started
    for process in processes:
        process.stop()
        assert "Traceback" not in process.log, process.log
