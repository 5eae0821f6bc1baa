import os
import shutil

import pytest

from persona_test.reports import write_report
from tests.support.sample_record import write_record


@pytest.fixture(scope="module")
def browser():
    # Not for the session: Playwright keeps an event loop running in this thread until it is closed.
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        reason = "chromium is not on the PATH"
        if os.environ.get("PERSONA_TEST_REQUIRE_ALL"):
            pytest.fail(reason)
        pytest.skip(reason)
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens the report of a record. The test fails if the page logs an error or asks for anything but itself."""
    faults, pages = [], []

    def open_report(summary, cases=(), history=(), **options):
        address = write_report(write_record(tmp_path / str(len(pages)), summary, cases), history=history).as_uri()
        page = browser.new_page(offline=True, **options)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith((address, "data:", "blob:")) or faults.append(request)
        )
        page.set_default_timeout(30_000)
        page.goto(address)
        pages.append(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert faults == []
