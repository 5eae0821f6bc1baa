"""Compare two runs case by case, and report regressions.

It exits with 1 if a check regressed, vanished or could not be compared.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from persona_test.cli._commands._verdicts import add_margin, print_verdicts
from persona_test.core import commands
from persona_test.core.usage import total_usage
from persona_test.runs import compare_runs, load_record

TASK = commands.GATE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, help="the earlier run's record folder, or a baseline file")
    parser.add_argument("after", type=Path, help="the later run's record folder")
    add_margin(parser)


def run(options: argparse.Namespace) -> int:
    results = compare_runs(options.before, load_record(options.after), margin=options.margin)
    return print_verdicts(results, results.summary(total_usage([]), ended=True))
