import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from persona_test.reports import write_report
from tests.support.project import QUICK, Project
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
def open_page(browser):
    """Opens an address. The test fails if the page logs an error or asks for anything but itself."""
    faults, pages = [], []

    def open_page(address, **options):
        page = browser.new_page(offline=True, **options)
        allowed = (address.partition("#")[0], "data:", "blob:")
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(allowed) or faults.append(request))
        page.set_default_timeout(30_000)
        page.goto(address)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def open_report(open_page, tmp_path_factory):
    """Opens the report of a made-up record."""

    def open_report(summary, cases=(), history=(), **options):
        folder = write_record(tmp_path_factory.mktemp("record"), summary, cases)
        return open_page(write_report(folder, history=history).as_uri(), **options)

    return open_report


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    return Project(pytester)


@pytest.fixture(scope="session")
def blocked(tmp_path_factory):
    """The folder in which the tavern's first release saved a baseline and its second was blocked, and that output."""
    folder = tmp_path_factory.mktemp("tavern")
    shutil.copy(Path(__file__).parents[1] / "support" / "tavern.py", folder)
    environment = {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}
    for release, option in (("1", "--persona-save-baseline"), ("2", "--persona-baseline")):
        arguments = [*QUICK, "-p", "tavern", "tavern.py", "--persona-model=tavern", f"{option}=baseline.json"]
        run = subprocess.run(
            [sys.executable, "-m", "pytest", *arguments],
            cwd=folder,
            env=environment | {"RELEASE": release, "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
        )
        assert run.returncode == int(release) - 1, run.stdout + run.stderr
    return folder, run.stdout
