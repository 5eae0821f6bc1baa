"""The options of gates, baselines and the record, and their values. Every pytest run imports this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from persona_test.core.options import COUNT, FLAG, PATH, Option, Reading, ValueOf, nonempty, within

if TYPE_CHECKING:
    from persona_test.runs import Policy


def _floor(text: str) -> tuple[str, float]:
    pattern, floor = text.rsplit("=", 1)
    return nonempty(pattern.strip()), within(float, 0, 1)(floor)


def _shard(text: str) -> tuple[int, int]:
    index, count = map(int, text.split("/"))
    if not 1 <= index <= count:
        raise ValueError(text)
    return index, count


GATE_OPTIONS = (
    Option(
        "floor",
        "GLOB=X",
        Reading(_floor, "a name and a floor from 0 to 1, such as survey.vote=0.6"),
        "gate the checks with this name, or below it, on at_least=X",
        times="many",
    ),
    Option(
        "allow-errors",
        "SHARE",
        Reading(within(float, 0, 1), "a share from 0 to 1"),
        "the share of a check's cases that may be errors; they count as misses",
        "0",
    ),
    Option("baseline", "FILE", PATH, "also test every check for regression against this file"),
    Option("save-baseline", "FILE", PATH, "write this run's scores as a baseline"),
    Option(
        "accept",
        "GLOB",
        Reading(nonempty, "a check's name"),
        "write only these checks' new scores into the baseline, and mark the change as accepted",
        times="many",
    ),
    Option("accepted", "FILE", PATH, "honour the changes that were accepted in this later copy of the baseline"),
    Option("pinned", "FILE", PATH, "also hold every check against this older baseline, to catch slow drift"),
    Option(
        "margin",
        "X",
        Reading(within(float, 0, 1), "a number from 0 to 1"),
        "strict mode: a check must be shown to be within X of the baseline",
    ),
    Option("early-stop", "", FLAG, "stop a check as soon as a sequential test settles its floor"),
)

RECORD_OPTIONS = (
    Option("out", "DIR", PATH, "where the run's record and report go", "persona-results"),
    Option(
        "shard",
        "I/N",
        Reading(_shard, "I/N with I from 1 to N, such as 2/3"),
        "run share I of N of each check; `persona-test merge` then gates them",
    ),
    Option("split", "N", COUNT, "under xdist, split a check of at least N cases among the workers; 0 for never", "500"),
)


@dataclass(frozen=True, kw_only=True)
class ReleaseSettings:
    """`Settings` inherits these fields."""

    floors: Mapping[str, float]
    policy: Policy
    baseline: Path | None
    save_baseline: Path | None
    accept: Sequence[str]
    accepted: Path | None
    pinned: Path | None
    early_stop: bool
    out: Path
    shard: tuple[int, int] | None
    split: int


def read_release_settings(value_of: ValueOf) -> ReleaseSettings:
    from persona_test.runs import Policy

    return ReleaseSettings(
        floors=dict(value_of("floor")),
        policy=Policy(seed=value_of("seed"), allow_errors=value_of("allow-errors"), margin=value_of("margin")),
        baseline=value_of("baseline"),
        save_baseline=value_of("save-baseline"),
        accept=value_of("accept"),
        accepted=value_of("accepted"),
        pinned=value_of("pinned"),
        early_stop=value_of("early-stop"),
        out=value_of("out"),
        shard=value_of("shard"),
        split=value_of("split"),
    )
