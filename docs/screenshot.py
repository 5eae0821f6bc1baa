"""Retakes docs/report.png from a release that is blocked: python docs/screenshot.py

Run it from the repository's root. It needs Playwright, and chromium on the PATH.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

SPEC = Path(__file__).parents[1] / "tests" / "support" / "tavern.py"

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    shutil.copy(SPEC, folder)
    for release, option in (("1", "--persona-save-baseline"), ("2", "--persona-baseline")):
        command = [sys.executable, "-m", "pytest", "-p", "tavern", "tavern.py", "--persona-model=tavern"]
        subprocess.run([*command, f"{option}=baseline.json"], cwd=folder, env={**os.environ, "RELEASE": release})
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 1200})
    page.set_default_timeout(120_000)
    page.goto(Path(folder, "persona-results", "report.html").as_uri())
    page.screenshot(path=Path(__file__).with_name("report.png"))
