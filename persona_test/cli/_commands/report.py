"""Rebuild report.html from a run's record, plot it beside earlier releases, or show or export its cases."""

import argparse
import fnmatch
from pathlib import Path

from persona_test import reports
from persona_test.core import commands
from persona_test.core.errors import InputError
from persona_test.runs import checks_of, load_record

TASK = commands.GATE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path("persona-results"), help="the record (default: %(default)s)"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--history", type=Path, nargs="+", default=[], metavar="PATH", help="earlier records or baselines, oldest first"
    )
    form.add_argument("--case", metavar="GLOB", help="print the cases with this ID or PERSONA/ID, as they happened")
    form.add_argument("--csv", type=Path, metavar="FILE", help="write a row per case instead, for a spreadsheet")
    form.add_argument("--markdown", action="store_true", help="print the summary in Markdown instead")


def run(options: argparse.Namespace) -> int:
    if options.markdown:
        print(reports.markdown_summary(load_record(options.folder)), end="")
    elif options.case:
        _print_cases(options.folder, options.case)
    elif options.csv:
        reports.write_cases_csv(options.folder, options.csv)
        print(f"Wrote {options.csv}")
    else:
        print(f"Wrote {reports.write_report(options.folder, history=options.history)}")
    return 0


def _print_cases(folder: Path, pattern: str) -> None:
    record = load_record(folder)
    names = {check["id"]: check["name"] for check in checks_of(record.summary)}
    found = [
        (check_id, case)
        for check_id, case in record.results()
        if any(fnmatch.fnmatchcase(name, pattern) for name in (case.id, f"{case.persona}/{case.id}"))
    ]
    if not found:
        raise InputError(f"No case in {folder} matches {pattern}. Ids are in cases.jsonl and in the report.")
    # Of a case's repeats, the misses come last, where a terminal leaves them in sight.
    for check_id, case in sorted(found, key=lambda each: (each[0], each[1].persona, each[1].id, -(each[1].score or 0))):
        print(reports.case_text(names.get(check_id, check_id), case), end="\n\n")
