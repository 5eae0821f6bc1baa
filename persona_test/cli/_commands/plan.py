"""Say how many personas a floor or a drop needs, or estimate the calls and cost of your specs without making any.

With --floor or --drop it answers that question. Otherwise it makes a dry run of the specs.
"""

from __future__ import annotations

import argparse
import math

from persona_test import stats
from persona_test.cli._commands._pytest_runs import pass_on_to_pytest, run_specs
from persona_test.cli._commands._verdicts import share
from persona_test.core import commands
from persona_test.core.errors import InputError
from persona_test.core.usage import Usage
from persona_test.reports import aligned, label_of, printable

TASK = commands.GATE


def configure(parser: argparse.ArgumentParser) -> None:
    floor = parser.add_argument_group("a floor")
    floor.add_argument("--floor", type=share, metavar="X", help="the at_least to show")
    floor.add_argument("--expect", type=share, default=1.0, metavar="X", help="the score you expect (default: 1)")
    drop = parser.add_argument_group("a drop")
    drop.add_argument("--drop", type=share, metavar="X", help="the drop to catch, such as 0.05")
    drop.add_argument("--questions", type=int, default=20, metavar="N", help="cases per persona (default: 20)")
    drop.add_argument("--checks", type=int, default=6, metavar="K", help="checks in the baseline (default: 6)")
    drop.add_argument(
        "--flips", type=share, default=0.3, metavar="X", help="the share of cases that a release flips (default: 0.3)"
    )
    drop.add_argument("--power", type=share, default=0.8, metavar="X", help="the chance to catch it (default: 0.8)")
    parser.add_argument(
        "--own-agent",
        action="store_true",
        help="run your `make_agent` and not the built-in agent. If it has a client of its own, it makes real calls",
    )
    pass_on_to_pytest(parser)


def run(options: argparse.Namespace) -> int:
    if options.floor is not None:
        print(_for_floor(options.floor, options.expect))
    if options.drop is not None:
        print(_for_drop(options))
    if options.pytest_arguments or (options.floor is None and options.drop is None):
        _estimate(options.pytest_arguments, own_agent=options.own_agent)
    return 0


def _for_floor(floor: float, expected: float) -> str:
    needed = stats.units_for_floor(floor, expected)
    if needed is None:
        return f"No number of personas shows a floor of {floor:g} at a score of {expected:g}."
    return (
        f"A score of {expected:g} needs {needed} personas to show a floor of {floor:g} "
        f'(or {needed} cases with over="cases").'
    )


def _for_drop(options: argparse.Namespace) -> str:
    if min(options.questions, options.checks) < 1:
        raise InputError("--questions and --checks take a whole number from 1.")
    # A case's difference is +1 or -1 with the chance `flips`, so that is about its variance.
    spread = math.sqrt(options.flips / options.questions)
    alpha = stats.POPULATION_ALPHA / options.checks
    needed = stats.units_for_drop(options.drop, spread, alpha=alpha, power=options.power)
    return (
        f"A drop of {options.drop:g} needs {needed} personas with {options.questions} cases each, to be caught "
        f"{options.power:.0%} of the time among {options.checks} checks.\n"
        f"This assumes that {options.flips:.0%} of cases flip between releases, independently. If whole personas "
        "change together, more are needed: a run with a baseline prints the drop that it could detect."
    )


def _estimate(arguments: list[str], *, own_agent: bool) -> None:
    dry = run_specs(arguments, f"--persona-dry-run={'own' if own_agent else 'built-in'}")
    broken = [check for check in dry.checks if check["not_run"] or not check["calls"]]
    if broken or not dry.checks:
        reasons = [f"{label_of(check)}: {check['reasons'][0]}" for check in broken]
        raise InputError("The specs cannot be estimated:\n" + ("\n".join(reasons) or dry.output))
    rows = [["dimension", "cases", "floor needs", "calls to make", "cached", "tokens in", "most out", "highest cost"]]
    unseen = [check for check in dry.checks if check["bypassed_model"]]
    # An agent that speaks only in a simulation, or that a check's body builds, leaves no trace at all.
    if not (dry.summary["calls"]["made"] or dry.summary["calls"]["cached"]):
        unseen = dry.checks
    for check in dry.checks:
        needed = stats.units_for_floor(check["at_least"]) if check["at_least"] is not None else None
        units = f"{needed}+ {'cases' if check['over'] == 'cases' else 'personas'}" if needed else ""
        costs = _costs(None if check in unseen else check["calls"])
        rows.append([label_of(check), str(check["definition"]["case_count"]), units, *costs])
    rows.append(["total", "", "", *_costs(None if unseen else dry.summary["calls"])])
    print(*map(printable, aligned(rows)), sep="\n")
    if unseen:
        print(
            f"The calls and cost of {', '.join(map(label_of, unseen))} are unknown: the agent never called `model`. "
            "If it has a client of its own, this plan made real calls. Give that client `model.base_url`."
        )
    else:
        print("No call was made. Where a prompt depends on a reply, as in a discussion, the count is rough.")
    if not own_agent:
        print("It counts the built-in agent's calls. For an overridden `make_agent`, see --own-agent.")


def _costs(calls: Usage | None) -> list[str]:
    if calls is None:
        return ["unknown"] * 5
    counts = (calls["made"], calls["cached"], calls["input_tokens"], calls["output_tokens"])
    return [*map(str, counts), "unknown" if calls["cost"] is None else f"${calls['cost']:.4f}"]
