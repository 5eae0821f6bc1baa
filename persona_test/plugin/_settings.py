"""The options' values, from the command line or else the ini file, checked and typed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import pytest

from persona_test.core.errors import InputError
from persona_test.core.options import FLAG, PATH, Option
from persona_test.core.secrets import redact
from persona_test.models.options import CallSettings
from persona_test.plugin._options import OPTIONS, key_of
from persona_test.runs import Policy


@dataclass(frozen=True, kw_only=True)
class PersonaSettings:
    """What the `persona_settings` fixture gives a spec.

    Attributes:
        seed: The value of `--persona-seed`.
        size: The value of `--persona-size`.
        suite: The folder of `--persona-suite`, if one was given.
        out: The folder that this run's record is written to.
    """

    seed: int
    size: Literal["quick", "paper"]
    suite: Path | None
    out: Path


@dataclass(frozen=True, kw_only=True)
class Settings(PersonaSettings):
    """Every option's value. A field has its option's name, unless it gathers several."""

    models: Sequence[str]
    judge: str
    user: str | None
    agent: str
    calls: CallSettings
    timeout: float | None
    calibration: Path
    case: str | None
    fault: str | None
    dry_run: str | None
    thresholds: Mapping[str, float]
    policy: Policy
    baseline: Path | None
    save_baseline: Path | None
    accept: Sequence[str]
    accepted: Path | None
    pinned: Path | None
    early_stop: bool
    shard: tuple[int, int] | None
    split: int


def read_settings(config: pytest.Config) -> Settings:
    __tracebackhide__ = True
    problems: list[str] = []
    values = {option.name: _read(config, option, problems) for option in OPTIONS}
    if problems:
        raise pytest.UsageError(redact("\n".join(problems)))
    gathered = {
        "models": list(dict.fromkeys(values["model"])),
        "calls": CallSettings.read(values.__getitem__),
        "dry_run": config.getoption("persona_dry_run"),
        "thresholds": dict(values["floor"]),
        "policy": Policy(seed=values["seed"], allow_errors=values["allow-errors"], margin=values["margin"]),
    }
    plain = {
        field.name: values[field.name.replace("_", "-")] for field in fields(Settings) if field.name not in gathered
    }
    settings = Settings(**plain, **gathered)
    if problems := _conflicts(settings):
        raise pytest.UsageError("\n".join(problems))
    return settings


def _conflicts(settings: Settings) -> list[str]:
    on_baseline = {
        "margin": settings.policy.margin is not None,
        "accept": settings.accept,
        "accepted": settings.accepted,
    }
    problems = [
        f"--persona-{name} needs --persona-baseline FILE."
        for name, given in on_baseline.items()
        if given and not settings.baseline
    ]
    if settings.accept and (settings.save_baseline or settings.accepted):
        problems.append("--persona-accept writes into the file of --persona-baseline, and takes no other.")
    if settings.save_baseline or settings.accept:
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


def _read(config: pytest.Config, option: Option, problems: list[str]) -> Any:
    key = key_of(option.name)
    given = config.getoption(key)
    if option.reading is FLAG:
        return bool(given or config.getini(key))
    # A path on the command line starts where pytest was started, and any other at the root directory.
    source, start = f"--persona-{option.name}", config.invocation_params.dir
    if given == "":
        # An unset variable in a CI script must not switch a gate off.
        problems.append(f"{source} is empty, and takes {option.reading.expected}.")
    if given is None:
        source, start = key, config.rootpath
        try:
            given = config.getini(key) or option.default
        except TypeError:
            problems.append(f"{key} in {config.inipath} must be text: put its value in quotes.")
    values = []
    for text in given if isinstance(given, list) else [given] if given else []:
        try:
            value = option.reading.parse(text.strip())
            values.append(
                start / Path(str(value)).expanduser() if option.reading is PATH and "://" not in text else value
            )
        except ValueError:
            problems.append(f"{source} takes {option.reading.expected}, not {text!r}.")
        except InputError as error:
            problems.append(f"{source}: {error}")
    return values if option.times == "many" else next(iter(values), None)
