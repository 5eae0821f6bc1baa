"""The command-line options, by task. `--persona-max-cost` is also the ini setting `persona_max_cost`, and so on."""

from __future__ import annotations

import argparse

import pytest

from persona_test.core.options import FLAG, PATH, Option, Reading, nonempty, one_of, within
from persona_test.models.options import CALL_OPTIONS, DEFAULT_JUDGE, DEFAULT_MODEL, MODEL_NAME
from persona_test.plugin._release_options import GATE_OPTIONS, RECORD_OPTIONS


def _agent_name(text: str) -> str:
    from persona_test.agents import agent_factory

    agent_factory(text)
    return text


_WHAT_IS_TESTED = (
    Option("model", "MODEL", MODEL_NAME, "hf:NAME, NAME@URL or a litellm name", DEFAULT_MODEL, "many"),
    Option(
        "agent",
        "NAME",
        Reading(_agent_name, "an agent's name"),
        "the built-in agent: profile, memory, cot, bdi, or several joined by +",
        "profile",
    ),
    Option("judge", "MODEL", MODEL_NAME, "a model that judges texts, nli:NAME or fitted:FILE", DEFAULT_JUDGE),
    Option(
        "user",
        "MODEL",
        MODEL_NAME,
        "the model that plays the other party in conversations (default: the judge, or a local one)",
    ),
    Option("suite", "DIR", PATH, "the suite for the built-in fidelity specs"),
    Option("size", "SIZE", one_of(("quick", "paper")), "quick or paper", "quick"),
    Option("calibration", "DIR", PATH, "where `persona-test calibrate` keeps its results", "persona-calibration"),
)

_DEBUGGING = (
    Option(
        "case",
        "GLOB",
        Reading(nonempty, "a case's id or a glob"),
        "run only the cases with this ID, persona or PERSONA/ID, as plain asserts",
    ),
    Option(
        "timeout",
        "SECONDS",
        Reading(within(float, 0), "a number of seconds"),
        "the time limit of a case; 0 for none (default: 1800, and none in a simulation)",
    ),
    Option("fault", "NAME", Reading(nonempty, "a fault's name"), "plant a fault in the agent, as `audit` does"),
)

GROUPS = {
    "what is tested": _WHAT_IS_TESTED,
    "model calls, cache and cost": CALL_OPTIONS,
    "gates and baselines": GATE_OPTIONS,
    "the record, and runs in parts": RECORD_OPTIONS,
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
