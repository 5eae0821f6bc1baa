"""The options' values, from the command line or else the ini file, checked and typed."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import pytest

from persona_test.agents import FAULTS, agent_factory
from persona_test.core.errors import InputError
from persona_test.plugin._options import OPTIONS, REPEATABLE, key_of
from persona_test.runs import Policy

T = TypeVar("T")

_DEFAULTS = {name: default for name, _, default, _ in OPTIONS}


@dataclass(frozen=True, kw_only=True)
class PersonaSettings:
    """What the `persona_settings` fixture gives a spec."""

    seed: int
    size: Literal["quick", "paper"]
    suite: Path | None
    out: Path


@dataclass(frozen=True, kw_only=True)
class Settings(PersonaSettings):
    models: Sequence[str]
    judge: str
    agent: str
    model_settings: Mapping[str, Any]
    reasoning_tokens: int
    concurrency: int
    timeout: float | None
    cache: Literal["use", "replay", "refresh", "off"]
    cache_dir: str
    max_cost: float | None
    prices: tuple[float, float] | None
    calibration: Path
    floors: Mapping[str, float]
    policy: Policy
    baseline: Path | None
    save_baseline: Path | None
    early_stop: bool
    shard: tuple[int, int] | None
    split: int
    case: str | None
    fault: str | None
    dry_run: str | None


class _Reader:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.problems: list[str] = []

    def read(self, name: str, parse: Callable[[str], T], expected: str) -> Any:
        given = self._config.getoption(key_of(name))
        source = f"--persona-{name}" if given is not None else key_of(name)
        if given == "":
            # An unset variable in a CI script must not switch a gate off.
            self.problems.append(f"{source} is empty, and takes {expected}.")
        if given is None:
            given = self._ini(name) or _DEFAULTS[name]
        values = []
        for text in given if isinstance(given, list) else [given] if given else []:
            try:
                values.append(parse(text.strip()))
            except ValueError:
                self.problems.append(f"{source} takes {expected}, not {text!r}.")
            except InputError as error:
                self.problems.append(f"{source}: {error}")
        return values if name in REPEATABLE else next(iter(values), None)

    def path(self, name: str) -> Any:
        """A path on the command line starts where pytest was started, and any other at the root directory."""
        on_command_line = self._config.getoption(key_of(name)) is not None
        start = self._config.invocation_params.dir if on_command_line else self._config.rootpath
        return self.read(name, lambda text: text if "://" in text else start / Path(text).expanduser(), "a path")

    def choice(self, name: str, choices: Sequence[str]) -> Any:
        return self.read(name, lambda text: choices[choices.index(text)], f"one of {', '.join(choices)}")

    def _ini(self, name: str) -> Any:
        try:
            return self._config.getini(key_of(name))
        except TypeError:
            self.problems.append(f"{key_of(name)} in {self._config.inipath} must be text: put its value in quotes.")
            return None


def read_settings(config: pytest.Config) -> Settings:
    reader = _Reader(config)
    read = reader.read
    seed = read("seed", int, "a whole number")
    settings = Settings(
        models=list(dict.fromkeys(read("model", _text, "a model's name"))),
        judge=read("judge", _text, "a model's name"),
        agent=read("agent", _agent_name, "an agent's name"),
        model_settings=dict(read("setting", _setting, "KEY=VALUE")),
        reasoning_tokens=read("reasoning-tokens", _within(int, 0), "a whole number from 0"),
        concurrency=read("concurrency", _within(int, 1, 4096), "a whole number from 1 to 4096"),
        timeout=read("timeout", _within(float, 0), "a number of seconds"),
        cache=reader.choice("cache", ("use", "replay", "refresh", "off")),
        cache_dir=str(reader.path("cache-dir")),
        max_cost=read("max-cost", _within(float, 0), "an amount such as 2.50"),
        prices=read("price", _prices, "two prices such as 0.15,0.60"),
        out=reader.path("out"),
        suite=reader.path("suite"),
        size=reader.choice("size", ("quick", "paper")),
        seed=seed,
        calibration=reader.path("calibration"),
        floors=dict(read("floor", _floor, "a name and a floor from 0 to 1, such as survey.vote=0.6")),
        policy=Policy(
            seed=seed,
            allow_errors=read("allow-errors", _within(float, 0, 1), "a share from 0 to 1"),
            margin=read("margin", _within(float, 0, 1), "a number from 0 to 1"),
        ),
        baseline=reader.path("baseline"),
        save_baseline=reader.path("save-baseline"),
        early_stop=bool(config.getoption("persona_early_stop") or config.getini("persona_early_stop")),
        shard=read("shard", _shard, "I/N with I from 1 to N, such as 2/3"),
        split=read("split", _within(int, 0), "a whole number from 0"),
        case=read("case", _text, "a case's id or a glob"),
        fault=reader.choice("fault", tuple(FAULTS)),
        dry_run=config.getoption("persona_dry_run"),
    )
    if problems := reader.problems or _conflicts(settings):
        raise pytest.UsageError("\n".join(problems))
    return settings


def _conflicts(settings: Settings) -> list[str]:
    problems = []
    if settings.policy.margin is not None and not settings.baseline:
        problems.append("--persona-margin needs --persona-baseline FILE.")
    if settings.save_baseline:
        obstacles = {
            "several models: run one": len(settings.models) > 1,
            "a shard: use `persona-test merge --save-baseline`": settings.shard,
            "a planted fault": settings.fault,
            "--persona-case": settings.case,
        }
        problems += [
            f"A baseline cannot be saved from a run with {what}." for what, found in obstacles.items() if found
        ]
    return problems


def _within(kind: Callable[[str], float], low: float, high: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            raise ValueError(text)
        return value

    return parse


def _text(text: str) -> str:
    if not text:
        raise ValueError(text)
    return text


def _agent_name(text: str) -> str:
    agent_factory(text)
    return text


def _setting(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    with contextlib.suppress(ValueError):
        value = json.loads(value)
    return _text(key.strip()), value


def _floor(text: str) -> tuple[str, float]:
    pattern, floor = text.rsplit("=", 1)
    return _text(pattern.strip()), _within(float, 0, 1)(floor)


def _prices(text: str) -> tuple[float, float]:
    for_input, for_output = map(_within(float, 0), text.split(","))
    return for_input, for_output


def _shard(text: str) -> tuple[int, int]:
    index, count = map(int, text.split("/"))
    if not 1 <= index <= count:
        raise ValueError(text)
    return index, count
