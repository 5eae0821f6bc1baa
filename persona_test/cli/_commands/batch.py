"""Fill the cache through the provider's batch API, at half the price. Then run pytest as it says.

It goes in rounds, since a conversation's next prompt depends on the last reply. After an interruption, run it again:
it waits for the batch that is open, and pays for nothing twice.
"""

import argparse
import itertools

from persona_test.cli._commands._pytest_runs import pass_on_to_pytest, run_specs
from persona_test.core import commands
from persona_test.core.errors import PersonaTestError
from persona_test.reports import calls_line, label_of

TASK = commands.GATE


def configure(parser: argparse.ArgumentParser) -> None:
    pass_on_to_pytest(parser)


def run(options: argparse.Namespace) -> int:
    # They hold the batches' errors, and the option with which pytest uses the replies.
    warnings: dict[str, None] = {}
    for number in itertools.count(1):
        print(f"Round {number}: collecting the missing calls. A batch can take up to a day.", flush=True)
        result = run_specs(options.pytest_arguments, "--persona-dry-run=batch")
        if problems := result.summary["problems"] or ([] if result.checks else [result.output]):
            raise PersonaTestError("\n".join(problems))
        print(calls_line(result.summary["calls"]))
        warnings |= dict.fromkeys(result.summary["warnings"])
        waiting = [label_of(check) for check in result.checks if check["counts"]["error"] or check["not_run"]]
        if not waiting or not result.summary["calls"]["made"]:
            break
    print(*warnings, sep="\n")
    if waiting:
        raise PersonaTestError(f"The batches left cases of {', '.join(waiting)} unanswered. pytest will ask for those.")
    print("The cache holds every reply. Keep the other arguments the same.")
    return 0
