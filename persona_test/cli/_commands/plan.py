"""Say how many personas or people a test needs, or estimate the calls and cost of your specs without making any.

With --floor, --drop, --similarity, --effect or --precision it gives a sample size. Otherwise it makes a dry run.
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
from persona_test.files.values import parse_number
from persona_test.reports import aligned, label_of, printable

TASK = commands.GATE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--power", type=share, default=0.8, metavar="X", help="the chance of success (default: 0.8)")
    floor = parser.add_argument_group("a threshold")
    floor.add_argument("--floor", type=share, metavar="X", help="the threshold (at_least) that the check must pass")
    floor.add_argument("--expect", type=share, default=1.0, metavar="X", help="the score you expect (default: 1)")
    drop = parser.add_argument_group("a drop")
    drop.add_argument("--drop", type=share, metavar="X", help="the drop to catch, such as 0.05")
    drop.add_argument("--questions", type=int, default=20, metavar="N", help="cases per persona (default: 20)")
    drop.add_argument("--checks", type=int, default=6, metavar="K", help="checks in the baseline (default: 6)")
    drop.add_argument(
        "--flips", type=share, default=0.3, metavar="X", help="the share of cases that a release flips (default: 0.3)"
    )
    add = parser.add_argument_group("a test of similar distributions").add_argument
    add("--similarity", type=share, nargs="?", const=0.1, metavar="MARGIN", help="the test's margin (default: 0.1)")
    add("--shares", default="1,2,4,2,1", metavar="A,B,C", help="how often people give each answer (default: 1,2,4,2,1)")
    add("--unordered", action="store_true", help="the answers are not a scale")
    add("--items", type=int, default=1, metavar="N", help="how many items must all pass (default: 1)")
    add = parser.add_argument_group("a study of people and their agents").add_argument
    add("--effect", type=float, metavar="SD", help="a treatment's effect on people, in standard deviations")
    add("--precision", type=float, metavar="SD", help="half the width of a mean's interval, in standard deviations")
    add("--agents", type=int, default=0, metavar="N", help="the agents that correct the people's estimate, in all")
    add(
        "--correlation",
        type=share,
        default=0.0,
        metavar="R",
        help="of an agent's answer with its person's (default: 0)",
    )
    parser.add_argument(
        "--own-agent",
        action="store_true",
        help="run your `make_agent` and not the built-in agent. If it has a client of its own, it makes real calls",
    )
    pass_on_to_pytest(parser)


def run(options: argparse.Namespace) -> int:
    if not 0 < options.power < 1:
        raise InputError("--power must be above 0 and below 1, such as 0.8.")
    plans = {
        "floor": _for_floor,
        "drop": _for_drop,
        "similarity": _for_similarity,
        "effect": _for_effect,
        "precision": _for_precision,
    }
    answers = [plan(options) for name, plan in plans.items() if getattr(options, name) is not None]
    if options.agents and options.effect is None and options.precision is None:
        raise InputError("--agents needs to know what the study must show. Add --effect or --precision.")
    for answer in answers:
        print(answer)
    if options.pytest_arguments or not answers:
        _estimate(options.pytest_arguments, own_agent=options.own_agent)
    return 0


def _for_floor(options: argparse.Namespace) -> str:
    floor, expected = options.floor, options.expect
    needed = stats.units_for_floor(floor, expected, power=options.power)
    if needed is None:
        return f"No number of personas passes a threshold of {floor:g} at a score of {expected:g}."
    how_often = "" if expected == 1 else f" in {options.power:.0%} of runs"
    return (
        f"A score of {expected:g} needs {needed} personas to pass a threshold of {floor:g}{how_often} "
        f'(or {needed} cases with over="cases").'
    )


def _for_similarity(options: argparse.Namespace) -> str:
    shares = [parse_number(part) for part in options.shares.split(",")]
    if min(shares) < 0 or sum(part > 0 for part in shares) < 2 or options.items < 1 or not 0 < options.similarity < 1:
        raise InputError("Give a margin between 0 and 1, two or more --shares above 0, and --items from 1.")
    needed = stats.people_for_similarity(
        shares, ordered=not options.unordered, margin=options.similarity, items=options.items, power=options.power
    )
    where = "an item" if options.items == 1 else f"all of {options.items} items"
    return (
        f"A faithful agent needs {needed} people to be shown similar on {where}, within {options.similarity:g}, in "
        f"{options.power:.0%} of studies. Fewer will do if agents follow their own person."
    )


def _for_effect(options: argparse.Namespace) -> str:
    effect, power, correlation = _positive("--effect", options.effect), options.power, options.correlation
    alone = stats.people_for_effect(effect, power=power)
    lines = [f"To find an effect of {effect:g} SD in {power:.0%} of studies, each arm needs {_people(alone)}."]
    if options.agents:
        needed = stats.people_for_effect(effect, power=power, agents=options.agents // 2, correlation=correlation)
        lines.append(f"{_with_agents(options)}, each arm needs {_people(needed)}.")
    needed = stats.people_for_match(effect, correlation=correlation, power=power)
    lines.append(
        f"To show as often that faithful agents match that effect, at a correlation of {correlation:g}, each arm "
        f"needs {_people(needed)} and their agents."
    )
    return "\n".join(lines)


def _for_precision(options: argparse.Namespace) -> str:
    reach, power = _positive("--precision", options.precision), options.power
    alone = stats.people_for_precision(reach, power=power)
    text = f"To estimate a mean within {reach:g} SD in {power:.0%} of studies, you need {_people(alone)}."
    needed = stats.people_for_precision(reach, power=power, agents=options.agents, correlation=options.correlation)
    return f"{text}\n{_with_agents(options)}, you need {_people(needed)}." if options.agents else text


def _with_agents(options: argparse.Namespace) -> str:
    return f"With {options.agents} agents whose answers correlate at {options.correlation:g} with their people's"


def _positive(option: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise InputError(f"{option} is in standard deviations of the people's answers, and must be above 0.")
    return value


def _people(needed: int | None) -> str:
    return "over a billion people" if needed is None else f"{needed} people"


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
    rows = [
        ["dimension", "cases", "threshold needs", "calls to make", "cached", "tokens in", "most out", "highest cost"]
    ]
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
    for warning in dry.summary["warnings"]:
        print(printable(warning))
    if not own_agent:
        print("It counts the built-in agent's calls. For an overridden `make_agent`, see --own-agent.")


def _costs(calls: Usage | None) -> list[str]:
    if calls is None:
        return ["unknown"] * 5
    counts = (calls["made"], calls["cached"], calls["input_tokens"], calls["output_tokens"])
    return [*map(str, counts), "unknown" if calls["cost"] is None else f"${calls['cost']:.4f}"]
