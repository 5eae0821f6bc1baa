"""The command-line options. `--persona-max-cost` is also the ini setting `persona_max_cost`, and so on."""

from __future__ import annotations

import argparse

import pytest

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

REPEATABLE = ("model", "floor", "setting")
FLAGS = ("early-stop",)

# The name, what it takes, its default and its help.
OPTIONS = (
    ("model", "MODEL", DEFAULT_MODEL, "hf:NAME, NAME@URL or a litellm name. Repeat it to compare models"),
    ("judge", "MODEL", DEFAULT_MODEL, "the model that judges texts, or fitted:FILE"),
    ("agent", "NAME", "profile", "the built-in agent: profile, memory, cot, bdi, or several joined by +"),
    ("setting", "KEY=VALUE", "", "a setting for the model under test, such as temperature=0.7. Repeatable"),
    ("reasoning-tokens", "N", "0", "room to think, added to every token limit"),
    ("concurrency", "N", "32", "how many cases run at once, in the whole run"),
    ("timeout", "SECONDS", "", "the time limit of a case; 0 for none (default: 1800, and none in a simulation)"),
    ("cache", "MODE", "use", "use, replay, refresh or off"),
    ("cache-dir", "DIR", ".persona-cache", "the cache's folder, or a redis:// URL"),
    ("max-cost", "USD", "", "stop before the run costs more than this"),
    ("price", "IN,OUT", "", "US dollars per million input and output tokens, where the price is unknown"),
    ("out", "DIR", "persona-results", "where the run's record and report go"),
    ("suite", "DIR", "", "the suite for the built-in fidelity specs"),
    ("size", "SIZE", "quick", "quick or paper"),
    ("seed", "N", "0", "the seed of samples and option orders"),
    ("calibration", "DIR", "persona-calibration", "where `persona-test calibrate` keeps its results"),
    ("floor", "GLOB=X", "", "gate the checks with this name, or below it, on at_least=X. Repeatable"),
    ("allow-errors", "SHARE", "0", "the share of a check's cases that may be errors; they count as misses"),
    ("baseline", "FILE", "", "also test every check for regression against this file"),
    ("save-baseline", "FILE", "", "write this run's scores as a baseline"),
    ("margin", "X", "", "strict mode: a check must be shown to be within X of the baseline"),
    ("early-stop", "", "", "stop a check as soon as a sequential test settles its floor"),
    ("shard", "I/N", "", "run share I of N of each check; `persona-test merge` then gates them"),
    ("split", "N", "500", "under xdist, split a check of at least N cases among the workers; 0 for never"),
    ("case", "GLOB", "", "run only the cases with this ID or PERSONA/ID, as plain asserts"),
    ("fault", "NAME", "", "plant a fault in the agent, as `persona-test audit` does"),
)


def key_of(name: str) -> str:
    return f"persona_{name.replace('-', '_')}"


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("persona-test", "checks of agents that play a person")
    for name, metavar, default, text in OPTIONS:
        described = f"{text} (default: {default})" if default else text
        if name in FLAGS:
            group.addoption(f"--persona-{name}", action="store_true", default=None, help=described)
            parser.addini(key_of(name), described, type="bool", default=False)
        elif name in REPEATABLE:
            group.addoption(f"--persona-{name}", action="append", metavar=metavar, help=described)
            parser.addini(key_of(name), described, type="linelist", default=[])
        else:
            group.addoption(f"--persona-{name}", metavar=metavar, help=described)
            parser.addini(key_of(name), described, default="")
    # How `persona-test plan` counts calls without making them.
    group.addoption("--persona-dry-run", choices=("built-in", "own"), help=argparse.SUPPRESS)


def asked_for(config: pytest.Config) -> bool:
    """Whether the run concerns this plugin even if it collects no check."""
    try:
        return any(config.getoption(key_of(name)) is not None or config.getini(key_of(name)) for name, *_ in OPTIONS)
    except TypeError:
        # A setting of the wrong type. Reading the settings explains it.
        return True
