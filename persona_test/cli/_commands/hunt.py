"""Search for a conversation that makes a check fail, shrink it, and save it as a case.

It plays the user in each check that must hold for any conversation. With --persona-user MODEL, that model also writes
lines that adapt to the replies. It exits 1 if it saved a failure.
"""

import argparse
import json
from pathlib import Path

from persona_test.cli import EXIT_FAILED
from persona_test.cli._commands._pytest_runs import pass_on_to_pytest, run_specs
from persona_test.core import commands
from persona_test.core.errors import InputError
from persona_test.files.text import read_text
from persona_test.reports import label_of, printable

TASK = commands.BUILD
_MOST_BYTES = 50_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--budget", type=int, default=1000, metavar="N", help="the agent's turns for each check (default: 1000)")
    add("--lines", type=Path, metavar="FILE", help="more things for the user to say, one on each line")
    pass_on_to_pytest(parser)


def run(options: argparse.Namespace) -> int:
    if options.budget < 10:
        raise InputError(f"--budget is {options.budget}. Give 10 turns or more.")
    text = read_text(options.lines, max_bytes=_MOST_BYTES) if options.lines else ""
    settings = {"budget": options.budget, "lines": [line.strip() for line in text.splitlines() if line.strip()]}
    result = run_specs(options.pytest_arguments, f"--persona-hunt={json.dumps(settings, ensure_ascii=False)}")
    if not result.checks:
        raise InputError(f"There is no check to hunt in:\n{result.output}")
    findings = [f"{label_of(check)}: {check['reasons'][0]}" for check in result.checks]
    print(*map(printable, "\n".join(findings).split("\n")), sep="\n")
    if not any(argument.startswith(("--persona-user", "--persona-judge")) for argument in options.pytest_arguments):
        print("\nA model writes lines of its own only if one is named, as with --persona-user MODEL.")
    return EXIT_FAILED if result.exit_code > 1 or any("Saved in " in finding for finding in findings) else 0
