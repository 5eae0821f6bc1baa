"""Retakes docs/report.png from a run's record: python docs/screenshot.py persona-results

Needs Playwright, and chromium on the PATH.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from persona_test.reports import write_report

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 1100})
    page.set_default_timeout(120_000)
    page.goto(write_report(sys.argv[1]).resolve().as_uri())
    page.screenshot(path=Path(__file__).with_name("report.png"))
