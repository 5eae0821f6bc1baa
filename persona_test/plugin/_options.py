"""The command-line options, by task. `--persona-max-cost` is also the ini setting `persona_max_cost`, and so on."""

import argparse

import pytest

from persona_test.core.options import COUNT, FLAG, PATH, Option, Reading, nonempty, one_of, within
from persona_test.models.options import CALL_OPTIONS, DEFAULT_JUDGE, DEFAULT_MODEL, MODEL_NAME


def _agent_name(text: str) -> str:
    from persona_test.agents import agent_factory

    agent_factory(text)
    return text


def _threshold(text: str) -> tuple[str, float]:
    pattern, threshold = text.rsplit("=", 1)
    return nonempty(pattern.strip()), within(float, 0, 1)(threshold)


def _shard(text: str) -> tuple[int, int]:
    index, count = map(int, text.split("/"))
    if not 1 <= index <= count:
        raise ValueError(text)
    return index, count


_AGENT = Reading(_agent_name, "an agent's name")
_THRESHOLD = Reading(_threshold, "a name and a threshold from 0 to 1, such as survey.vote=0.6")
_FRACTION = Reading(within(float, 0, 1), "a number from 0 to 1")
_SECONDS = Reading(within(float, 0), "a number of seconds")
_SHARD = Reading(_shard, "I/N with I from 1 to N, such as 2/3")
_NAME = Reading(nonempty, "a name")

_WHAT_IS_TESTED = (
    Option("model", "MODEL", MODEL_NAME, "hf:NAME, NAME@URL or a litellm name", DEFAULT_MODEL, "many"),
    Option("agent", "NAME", _AGENT, "the built-in agent: profile, memory, cot, bdi, or several joined by +", "profile"),
    Option("judge", "MODEL", MODEL_NAME, "a model that judges texts, nli:NAME or fitted:FILE", DEFAULT_JUDGE),
    Option("user", "MODEL", MODEL_NAME, "the model that plays the user in chats (default: the judge, or a local one)"),
    Option("suite", "DIR", PATH, "the suite for the built-in fidelity specs"),
    Option("size", "SIZE", one_of(("quick", "paper")), "quick or paper", "quick"),
    Option("calibration", "DIR", PATH, "where `persona-test calibrate` keeps its results", "persona-calibration"),
)

_GATES = (
    Option("floor", "GLOB=X", _THRESHOLD, "gate the checks with this name, or below it, on at_least=X", times="many"),
    Option(
        "allow-errors",
        "FRACTION",
        _FRACTION,
        "the fraction of a check's cases that may be errors; they count as misses",
        "0",
    ),
    Option("baseline", "FILE", PATH, "also test every check for regression against this file"),
    Option("save-baseline", "FILE", PATH, "write this run's scores as a baseline"),
    Option(
        "accept",
        "GLOB",
        _NAME,
        "write only these checks' new scores into the baseline, and mark the change as accepted",
        times="many",
    ),
    Option("accepted", "FILE", PATH, "honour the changes that were accepted in this later copy of the baseline"),
    Option("pinned", "FILE", PATH, "also compare every check with this older baseline, to catch slow drift"),
    Option("margin", "X", _FRACTION, "strict mode: a check must be shown to be within X of the baseline"),
    Option("early-stop", "", FLAG, "stop a check as soon as a sequential test settles its threshold"),
)

_RECORD = (
    Option("out", "DIR", PATH, "where the run's record and report go", "persona-results"),
    Option("shard", "I/N", _SHARD, "run shard I of N of each check; `persona-test merge` then gates them"),
    Option("split", "N", COUNT, "under xdist, split a check of at least N cases among the workers; 0 for never", "500"),
)

_DEBUGGING = (
    Option("case", "GLOB", _NAME, "run only the cases with this ID, persona or PERSONA/ID, as plain asserts"),
    Option(
        "timeout", "SECONDS", _SECONDS, "the time limit of a case; 0 for none (default: 1800, and none in a simulation)"
    ),
    Option("fault", "NAME", _NAME, "plant a fault in the agent, as `audit` does"),
)

GROUPS = {
    "what is tested": _WHAT_IS_TESTED,
    "model calls, cache and cost": CALL_OPTIONS,
    "gates and baselines": _GATES,
    "the record, and runs in parts": _RECORD,
    "single cases and faults": _DEBUGGING,
}
OPTIONS = tuple(option for options in GROUPS.values() for option in options)


def key_of(name: str) -> str:
    return f"persona_{name.replace('-', '_')}"


def add_options(parser: pytest.Parser) -> None:
    for task, options in GROUPS.items():
        group = parser.getgroup(f"persona-test: {task}")
        for option in options:
            flag, key, text = f"--persona-{option.name}", key_of(option.name), option.described
            if option.reading is FLAG:
                group.addoption(flag, action="store_true", default=None, help=text)
                parser.addini(key, text, type="bool", default=False)
            elif option.times == "many":
                group.addoption(flag, action="append", metavar=option.metavar, help=f"{text}. Repeatable")
                parser.addini(key, text, type="linelist", default=[])
            else:
                group.addoption(flag, metavar=option.metavar, help=text)
                parser.addini(key, text, default="")
    # How `persona-test plan` counts calls, and `batch` collects them, without making them.
    group.addoption("--persona-dry-run", choices=("built-in", "own", "batch"), help=argparse.SUPPRESS)
    # The budget and lines of `persona-test hunt`, as JSON.
    group.addoption("--persona-hunt", help=argparse.SUPPRESS)


def asked_for(config: pytest.Config) -> bool:
    """Whether the run concerns this plugin even if it collects no check."""
    keys = [key_of(option.name) for option in OPTIONS]
    try:
        return any(config.getoption(key) is not None or config.getini(key) for key in keys)
    except TypeError:
        # A setting of the wrong type. Reading the settings explains it.
        return True
