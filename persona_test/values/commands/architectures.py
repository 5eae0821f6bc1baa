"""Compare the value-driven agent with two memory-driven agents.

Each model lives each value once in each architecture. A rerun, or a run with more days, resumes from the cache if the
model is pinned or you pass --cache use.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
from pathlib import Path

from persona_test.agents import Cast, agent_factory
from persona_test.core import commands
from persona_test.core.errors import InputError
from persona_test.files.provenance import describe_provenance, provenance_of
from persona_test.files.tables import read_table
from persona_test.files.writing import refuse_to_replace, write_csv
from persona_test.judges import open_judge
from persona_test.models import open_pool
from persona_test.models.options import DEFAULT_JUDGE, DEFAULT_MODEL, add_model_options
from persona_test.values import Study, load_world
from persona_test.values.checks import MeasuredDay, measure, tabulate

TASK = commands.STUDY
_PROVENANCE = ("version", "seed", "settings")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", action="append", help=f"repeat it for several (default: {DEFAULT_MODEL})")
    add("--judge", default=DEFAULT_JUDGE, help="who rates human likeness (default: %(default)s)")
    add(
        "--value",
        action="append",
        type=_weights,
        metavar="VALUE",
        help="a life's values, as power or power=2,security=1; repeat it for more lives (default: each of the ten)",
    )
    add("--world", type=Path, metavar="FILE", help="(default: the built-in town)")
    add("--days", type=int, metavar="N", help="(default: all of the world's days)")
    add("--step-hours", type=int, choices=(1, 2, 3), default=1, help="(default: %(default)s)")
    add("--agent", default="profile", help="the built-in agent that plays the protagonist (default: %(default)s)")
    add("--arbiter", metavar="MODEL", help="decides between an urgent need and the goal (default: the agent itself)")
    add("--calibration", default="persona-calibration", metavar="DIR", help="of judges (default: %(default)s)")
    add("--out", type=Path, metavar="FILE", help="also write a CSV file with each day's scores and diary")
    add_model_options(parser)


def run(options: argparse.Namespace) -> int:
    world = load_world(options.world) if options.world else load_world()
    study = Study(world=world, lives=options.value, days=options.days, step_hours=options.step_hours)
    make_agent, models = agent_factory(options.agent), options.model or [DEFAULT_MODEL]
    columns = [field.name for field in dataclasses.fields(MeasuredDay)]
    if options.out:
        if options.out.is_dir():
            raise InputError(f"{options.out} is a folder. Give --out a file.")
        ours = [columns, [*columns, *_PROVENANCE]]
        # A table to which somebody has added a column, such as their own labels, is theirs.
        refuse_to_replace(options.out, "table of days", lambda path: list(read_table(path).columns) in ours)
    with open_pool(options) as pool:
        if options.arbiter:
            study = dataclasses.replace(study, arbiter=pool.model(options.arbiter, role="writer"))
        casts = {name: Cast(make_agent, pool.model(name), seed=options.seed) for name in models}
        judge = open_judge(options.judge, lambda name: pool.model(name, "judge"), calibration_dir=options.calibration)
        days = measure(study, {cast.model.name: cast for cast in casts.values()}, judge, at_once=options.concurrency)
        usage = pool.usage()
    provenance = provenance_of(options, model=models, days=max(day.day for day in days))
    print(f"{tabulate(days)}\n\n{describe_provenance(provenance)}")
    print(f"{usage['made']} calls made, {usage['cached']} from the cache.")
    if options.out:
        made_by = provenance["version"], provenance["seed"], json.dumps(provenance["settings"], ensure_ascii=False)
        write_csv(options.out, [*columns, *_PROVENANCE], [(*dataclasses.astuple(day), *made_by) for day in days])
    return 0


def _weights(text: str) -> dict[str, float]:
    parts = [part.partition("=") for part in text.split(",")]
    try:
        return {name.strip(): float(weight) if equals else 1.0 for name, equals, weight in parts}
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like power or power=2,security=1") from None
