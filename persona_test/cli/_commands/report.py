"""Rebuild report.html from a run's record, or export its cases or its Markdown summary."""

from __future__ import annotations

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path("persona-results"), help="the record (default: %(default)s)"
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--csv", type=Path, metavar="FILE", help="write a row per case instead, for a spreadsheet")
    instead.add_argument("--markdown", action="store_true", help="print the summary in Markdown instead")


def run(options: argparse.Namespace) -> int:
    from persona_test import reports
    from persona_test.reports import reading

    if options.markdown:
        with reading(options.folder) as record:
            print(reports.markdown_summary(record.summary), end="")
    elif options.csv:
        reports.write_cases_csv(options.folder, options.csv)
        print(f"Wrote {options.csv}")
    else:
        print(f"Wrote {reports.write_report(options.folder)}")
    return 0
