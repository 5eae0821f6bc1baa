"""Run one of PoliSim's experiments, and compare its conditions in pairs.

An experiment only reports. If a call fails it stops, and a rerun with --cache use resumes where it stopped.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from persona_test.agents import Cast, agent_factory
from persona_test.core import commands
from persona_test.core.commands import columns, print_columns, with_interval
from persona_test.core.errors import InputError
from persona_test.core.secrets import redact
from persona_test.fidelity import KINDS, experiments, town_council
from persona_test.fidelity.experiments import ConditionScore, Dialogue, Experiment, LevelScores
from persona_test.files.documents import read_json
from persona_test.files.provenance import describe_provenance, provenance_of
from persona_test.files.writing import refuse_to_replace, write_text
from persona_test.judges import open_judge
from persona_test.models import Embedder, Model, ModelPool, open_pool
from persona_test.models.local.lora import LoraSettings, check_trainable, train_adapter
from persona_test.models.options import DEFAULT_MODEL, add_model_options
from persona_test.suites import Suite, load_suite

TASK = commands.STUDY

_EXPERIMENTS = {
    "agents": "ways of simulating side by side: profile, memory, cot, bdi, or other models",
    "anonymise": "with and without the person's name",
    "context": "after the person's real answers in another dimension",
    "free-text": "replies in words, scored by embedding similarity and by a judge's ranking",
    "lora": "memories in the prompt against the same memories trained in",
}
_COMPARES_AGENTS = ("agents", "free-text")
_METHOD = (
    "A score is the mean of the personas' means, with a 95% Korn–Graubard interval. A change is paired by question, "
    "and has Gaffke's 95% bounds for a bounded mean. Each persona is one cluster, or each question if there is only "
    "one persona. The intervals are not corrected for the number of comparisons."
)
_METHOD_OF_LEVELS = (
    "A sample-level score is the mean over all questions. A role-level score is the mean over the personas that have "
    "every kind of question. At both levels, refusal is the rejection rate alone."
)


def configure(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(required=True, dest="experiment", metavar="EXPERIMENT")
    for name, summary in _EXPERIMENTS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        add = subparser.add_argument
        repeat = "; repeat it to compare" if name in _COMPARES_AGENTS else ""
        add("--suite", type=Path, metavar="DIR", help="default: the fictional town council")
        add("--personas", type=int, metavar="N", help="a seeded sample of the personas")
        add("--per-persona", type=int, metavar="N", help="a seeded sample of each one's questions of each kind")
        add("--kind", action="append", choices=KINDS, help="only these questions; may be repeated")
        add("--model", action="append", help=f"default: {DEFAULT_MODEL}{repeat}")
        add("--judge", help="default: the first model")
        add("--out", type=Path, default=Path("persona-experiments"), metavar="DIR", help="default: %(default)s")
        if name != "lora":
            add("--agent", action="append", help=f"profile, memory, cot, bdi, or joined by +{repeat}")
        if name == "context":
            add("--pairs", type=int, default=3, metavar="N", help="earlier answers shown (default: %(default)s)")
        if name == "free-text":
            add("--embedder", default=Embedder().name, metavar="NAME", help="default: %(default)s")
        if name == "lora":
            defaults = LoraSettings()
            add("--writer", metavar="MODEL", help="turns memories into questions (default: the model)")
            add("--rank", type=int, default=defaults.rank, metavar="N", help="default: %(default)s")
            add("--epochs", type=int, default=defaults.epochs, metavar="N", help="default: %(default)s")
            add("--learning-rate", type=float, default=defaults.learning_rate, help="default: %(default)s")
        add_model_options(subparser)


def run(options: argparse.Namespace) -> int:
    models = list(dict.fromkeys(options.model or [DEFAULT_MODEL]))
    compares = options.experiment in _COMPARES_AGENTS
    default_agents = ["profile", "memory"] if compares and len(models) == 1 else ["profile"]
    agents = list(dict.fromkeys(getattr(options, "agent", None) or default_agents))
    if not compares and len(models) * len(agents) > 1:
        raise InputError(f"The experiment {options.experiment} takes one --model and one --agent.")
    if getattr(options, "pairs", 1) < 1:
        raise InputError(f"--pairs must be at least 1, not {options.pairs}.")
    path = options.out / f"{options.experiment}.json"
    refuse_to_replace(path, "result of an experiment", _is_a_result)
    whole = load_suite(options.suite) if options.suite else town_council()
    with open_pool(options) as pool:
        experiment = Experiment(
            suite=whole.sample(personas=options.personas, per_persona=options.per_persona, seed=options.seed),
            judge=open_judge(options.judge or models[0], lambda name: pool.model(name, role="judge")),
            kinds=options.kind or KINDS,
            seed=options.seed,
            concurrency=options.concurrency,
            progress=lambda line: print(line, file=sys.stderr, flush=True),
        )
        casts = _casts(pool, models, agents, options.seed)
        if options.experiment == "agents":
            rows, levels = experiments.compare_agents(experiment, casts)
        else:
            rows, levels = _measure(options, experiment, whole, pool, casts), []
        calls = pool.usage()
    print_columns(_table(rows))
    if levels:
        print(f"\n{columns(_level_table(levels))}")
    method = f"{_METHOD} {_METHOD_OF_LEVELS}" if levels else _METHOD
    provenance = provenance_of(options, model=models, agent=agents, judge=experiment.judge.name)
    result = {"format": 1, "experiment": options.experiment, "models": models, "judge": experiment.judge.name}
    result |= {**provenance, "method": method, "calls": calls, "rows": rows, "levels": levels}
    write_text(path, redact(json.dumps(result, indent=2, ensure_ascii=False, default=dataclasses.asdict)) + "\n")
    print(f"\n{method}\n{describe_provenance(provenance)}")
    print(f"{calls['made']} calls made, {calls['cached']} cached. Saved to {path}")
    return 0


def _is_a_result(path: Path) -> bool:
    document = read_json(path)
    return isinstance(document, dict) and {"format", "experiment", "judge", "calls", "rows"} <= set(document)


def _casts(pool: ModelPool, models: Sequence[str], agents: Sequence[str], seed: int) -> dict[str, Cast]:
    def label(model: str, agent: str) -> str:
        return agent if len(models) == 1 else model if len(agents) == 1 else f"{model}, {agent}"

    return {label(m, a): Cast(agent_factory(a), pool.model(m), seed=seed) for m in models for a in agents}


def _measure(
    options: argparse.Namespace, experiment: Experiment, whole: Suite, pool: ModelPool, casts: dict[str, Cast]
) -> list[ConditionScore]:
    cast = next(iter(casts.values()))
    match options.experiment:
        case "anonymise":
            return experiments.anonymise(experiment, cast)
        case "context":
            return experiments.cross_dimension_context(experiment, cast, source=whole, pairs=options.pairs)
        case "free-text":
            return experiments.free_text(experiment, casts, Embedder(options.embedder))
    name, folder = cast.model.name, options.out / "adapter"
    check_trainable(name, folder)
    settings = LoraSettings(
        rank=options.rank, epochs=options.epochs, learning_rate=options.learning_rate, seed=options.seed
    )

    def train(dialogues: list[Dialogue]) -> Model:
        log = train_adapter(name, dialogues, folder, settings, progress=experiment.progress)
        losses = ", ".join(f"{loss:.2f}" for loss in log["losses"])
        print(f"The adapter in {folder} learnt {log['pairs']} pairs. Loss by epoch: {losses}\n")
        return pool.model(f"hf:{folder.resolve()}")

    return experiments.prompt_or_weights(experiment, cast.model, pool.model(options.writer or name, "writer"), train)


def _table(rows: Sequence[ConditionScore]) -> list[list[str]]:
    lines = [["measure", "condition", "cases", "score", "paired change", "finding"]]
    for row in rows:
        change = f"{row.change:+.2f} ({row.change_low:+.2f} to {row.change_high:+.2f})" if row.against else ""
        score = with_interval((row.score, row.low, row.high))
        lines.append(["" if row.against else row.measure, row.condition, str(row.cases), score, change, _finding(row)])
    return lines


def _finding(row: ConditionScore) -> str:
    if row.change_low is None or row.change_high is None:
        return ""
    if row.change_low <= 0 <= row.change_high:
        return "not shown to differ"
    return f"{'higher' if row.change_low > 0 else 'lower'} than {row.against}"


def _level_table(levels: Sequence[LevelScores]) -> list[list[str]]:
    lines = [["level", "condition", *levels[0].scores, "average"]]
    for row in levels:
        scores = [*row.scores.values(), row.average]
        lines.append([row.level, row.condition, *("-" if score is None else f"{score:.2f}" for score in scores)])
    return lines
