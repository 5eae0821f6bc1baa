"""How long report.html takes to write and to open, and its size. Needs Playwright, and chromium on the PATH.

Run from the repository's root: python -m benchmarks.report_page
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.sample_record import large_record

# A process of its own, so that imports count, as they do at the end of a run.
WRITE = """
import json, sys, time
from persona_test.runs import load_record
start = time.process_time()
for case in load_record(sys.argv[1]).cases():
    pass
read = time.process_time()
from persona_test.reports import write_report
write_report(sys.argv[1])
print(json.dumps([read - start, time.process_time() - read]))
"""


def seconds_to_open(browser, path):
    """Until the cases are listed; until the first chart is drawn; and then for a text search."""
    page = browser.new_page()
    page.set_default_timeout(120_000)
    page.goto("about:blank")
    start = time.perf_counter()
    page.goto(path.as_uri(), wait_until="commit")
    page.wait_for_selector("[data-heat-map] .cell", state="attached")
    drawn = time.perf_counter()
    page.get_by_role("searchbox").focus()
    page.wait_for_selector("#case h3")
    opened = time.perf_counter()
    page.get_by_role("searchbox").fill("no such words")
    page.get_by_text("No case matches").wait_for()
    searched = time.perf_counter()
    page.close()
    return opened - start, drawn - start, searched - opened


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, nargs="+", default=[1_000, 38_000])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| Cases | cases.jsonl | report.html | CPU to write | × reading it | Cases listed | First chart | Search |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for count in options.cases:
            folder = large_record(Path(scratch, str(count)), count)
            command = [sys.executable, "-c", WRITE, str(folder)]
            writes = [json.loads(subprocess.check_output(command)) for _ in range(options.runs)]
            opens = [seconds_to_open(browser, folder / "report.html") for _ in range(options.runs)]
            read, write = map(statistics.median, zip(*writes, strict=True))
            listed, opened, searched = map(statistics.median, zip(*opens, strict=True))
            record, page = ((folder / name).stat().st_size / 1e6 for name in ("cases.jsonl", "report.html"))
            print(
                f"| {count:,} | {record:.1f} MB | {page:.1f} MB | {write:.2f} s | {write / read:.1f} "
                f"| {listed:.1f} s | {opened:.1f} s | {searched:.2f} s |"
            )


if __name__ == "__main__":
    main()
