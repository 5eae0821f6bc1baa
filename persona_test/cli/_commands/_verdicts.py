"""Prints a summary as a run does, and turns it into an exit code."""

from __future__ import annotations

import argparse

from persona_test.cli import EXIT_FAILED
from persona_test.core.secrets import redact
from persona_test.reports import failure_text, summary_lines
from persona_test.runs import GREEN, RunResults, Summary


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1 (write 0.05 for 5 points)")
    return float(text)


def add_margin(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--margin", type=share, metavar="X", help="pass only checks that are shown to have dropped by less than X"
    )


def print_verdicts(results: RunResults, summary: Summary) -> int:
    for result in results.checks:
        if result.entry["verdict"] not in GREEN:
            print(redact(failure_text(result.entry, result.cases)), end="\n\n")
    for text, _ in summary_lines(summary, results.checks):
        print(redact(text))
    return 0 if summary["passed"] else EXIT_FAILED
