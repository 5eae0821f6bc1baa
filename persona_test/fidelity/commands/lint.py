"""Find shortcuts, leaked answers, late memories and duplicates in a suite.

Exits with 1 if there are findings, and with 4 if the suite cannot be read.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from persona_test.core import commands

TASK = commands.BUILD
_CHECKS = ("shortcut", "giveaway", "leak", "late memory", "duplicate", "unanswerable")
_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", type=Path, metavar="SUITE", help="the suite's folder")
    parser.add_argument("--all", action="store_true", help=f"list every finding, not the first {_SHOWN} of each check")
    names = [check.replace(" ", "-") for check in _CHECKS]
    parser.add_argument("--ignore", action="append", default=[], choices=names, help="leave out a check (repeatable)")


def run(options: argparse.Namespace) -> int:
    from persona_test.fidelity.importers.lint import RULES, lint, shortcuts
    from persona_test.suites import load_suite

    suite = load_suite(options.suite)
    findings = [finding for finding in lint(suite) if finding.check.replace(" ", "-") not in options.ignore]
    print(f"{options.suite}: {len(suite.personas):,} personas, {len(suite.questions()):,} questions")
    if table := list(shortcuts(suite)):
        print("\nWhat a rule scores with no persona:")
        print(f"{'kind':<10}{'questions':>10}{'chance':>8}" + "".join(f"{name:>12}" for name in RULES))
        for row in table:
            scores = "".join(f"{score:>12.1%}" for score in row.scores.values())
            print(f"{row.kind:<10}{row.questions:>10,}{row.chance:>8.1%}{scores}")
    for check in _CHECKS:
        if found := [finding for finding in findings if finding.check == check]:
            print(f"\n{check} ({len(found):,})")
            for finding in found if options.all else found[:_SHOWN]:
                print(f"  {finding.place}: {finding.message}")
            if len(found) > _SHOWN and not options.all:
                print(f"  ... and {len(found) - _SHOWN:,} more; --all lists them")
    print(f"\n{len(findings):,} finding{'s' * (len(findings) != 1)}." if findings else "\nNo findings.")
    return 1 if findings else 0
