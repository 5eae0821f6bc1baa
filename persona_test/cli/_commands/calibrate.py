"""Score a judge against human labels, or fit a small judge to them.

The result is stored, and each score from that judge then says how well it agrees with people.
"""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from persona_test.cli._plugins import plugin_manager
from persona_test.core import commands
from persona_test.core.commands import print_columns, with_interval
from persona_test.core.errors import InputError, require
from persona_test.files.writing import refuse_to_replace
from persona_test.judges import (
    DEFAULT_DIR,
    DataSet,
    Labelled,
    RubricCalibration,
    calibrate,
    check_calibration_target,
    fit_judge,
    load_labelled,
    load_rubrics,
    open_judge,
    read_fitted,
    save_calibration,
    unseen_by,
)
from persona_test.models import open_pool
from persona_test.models.options import DEFAULT_JUDGE, add_model_options

TASK = commands.JUDGE
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "kind",
        nargs="?",
        choices=("table", *_data_sets()),
        default="table",
        help="the source of the labels (default: table)",
    )
    add("labels", type=Path, help="your table, with `text` and a column per rubric, or the data set's folder")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--judge", default=DEFAULT_JUDGE, help="a model's name, or fitted:FILE (default: %(default)s)")
    which.add_argument("--fit", type=Path, metavar="FILE", help="fit a judge on embeddings, and write it to FILE")
    add(
        "--embedder",
        default=DEFAULT_EMBEDDER,
        metavar="NAME",
        help="the embedding model for --fit (default: %(default)s)",
    )
    add("--rubrics", type=Path, metavar="FILE", help="your own rubrics, in YAML or JSON")
    add("--only", action="append", metavar="RUBRIC", help="use only this rubric; may be repeated")
    add("--sample", type=int, metavar="N", help="use a random sample of N texts, for a slow judge")
    add(
        "--calibration",
        type=Path,
        default=DEFAULT_DIR,
        metavar="DIR",
        help="the results' folder (default: %(default)s)",
    )
    add_model_options(parser)


def run(options: argparse.Namespace) -> int:
    if options.sample is not None and options.sample < 2:
        raise InputError(f"--sample is {options.sample}. Give 2 or more texts.")
    table, validation = (loaded and _narrowed(loaded, options) for loaded in _load(options))
    assert table is not None
    if options.fit:
        _check_target(options.fit)
        require("sklearn", extra="local")
        found = fit_judge(options.fit, table, embedder=options.embedder, validation=validation, seed=options.seed)
        _print(found, validation or table)
        print(f"Scored with {next(iter(found.values())).held_out}. Use it with --persona-judge fitted:{options.fit}")
    else:
        _score(validation or table, options)
    return 0


def _score(table: Labelled, options: argparse.Namespace) -> None:
    from tqdm import tqdm

    with open_pool(options) as pool:
        judge = open_judge(options.judge, lambda name: pool.model(name, role="judge"), calibration_dir=None)
        check_calibration_target(judge.name, options.calibration)
        unseen = unseen_by(judge, table)
        if left_out := len(table.texts) - len(unseen.texts):
            print(f"Left out {left_out} texts that the judge was fitted to.")
        with tqdm(total=len(unseen.texts), unit="text", disable=None, leave=False) as bar:
            found = calibrate(judge, unseen, seed=options.seed, concurrency=options.concurrency, progress=bar.update)
    _print(found, unseen)
    print(f"Stored in {save_calibration(judge.name, found, options.calibration)}")


def _load(options: argparse.Namespace) -> tuple[Labelled, Labelled | None]:
    """The texts to fit to, and those to score on if the data set keeps them apart."""
    if options.kind == "table":
        built_in = [rubric for data_set in _data_sets().values() for rubric in data_set.rubrics]
        rubrics = load_rubrics(options.rubrics) if options.rubrics else built_in
        return load_labelled(options.labels, rubrics), None
    if options.rubrics:
        raise InputError(f"--rubrics is for your own table; {options.kind} has its own rubrics. Leave it out.")
    data_set = _data_sets()[options.kind]
    scored = data_set.load(options.labels)
    if options.fit and data_set.load_training:
        return data_set.load_training(options.labels), scored
    return scored, None


def _data_sets() -> dict[str, DataSet]:
    found = (data_set for own in plugin_manager().hook.pytest_persona_data_sets() for data_set in own)
    return {data_set.name: data_set for data_set in sorted(found, key=lambda data_set: data_set.name)}


def _narrowed(table: Labelled, options: argparse.Namespace) -> Labelled:
    names = options.only or list(table.labels)
    if unknown := [name for name in names if name not in table.labels]:
        raise InputError(f"{table.name} has no labels for {', '.join(unknown)}. It has {', '.join(table.labels)}.")
    rubrics = [rubric for rubric in table.rubrics if rubric.name in names]
    table = replace(table, rubrics=rubrics, labels={rubric.name: table.labels[rubric.name] for rubric in rubrics})
    return table.sample(options.sample, seed=options.seed) if options.sample else table


def _check_target(path: Path) -> None:
    """A mistyped name must not overwrite the labels."""
    if path.suffix != ".json":
        raise InputError(f"--fit {path}: give a file name that ends in .json.")
    refuse_to_replace(path, "fitted judge", lambda file: bool(read_fitted(file)))


def _print(found: Mapping[str, RubricCalibration], table: Labelled) -> None:
    if not found:
        raise InputError(f"{table.name}: no rubric has labels in both halves of its scale. Label more texts.")
    rows = [["rubric", "texts", "present", "AUC", "of word count", "rank correlation", "of word count"]]
    rows[0].append("AUC at equal length")
    for name, entry in found.items():
        metrics = (entry.auc, entry.word_count_auc, entry.rank_correlation, entry.word_count_rank_correlation)
        rows.append([name, str(entry.texts), str(entry.present), *map(with_interval, metrics)])
        rows[-1].append("-" if entry.equal_length_auc is None else f"{entry.equal_length_auc:.2f}")
    means = [fmean(entry.auc[0] for entry in found.values()), fmean(e.word_count_auc[0] for e in found.values())]
    alike = [entry.equal_length_auc for entry in found.values() if entry.equal_length_auc is not None]
    last = f"{fmean(alike):.3f}" if alike else "-"
    print_columns([*rows, ["mean", "", "", *(f"{mean:.3f}" for mean in means), "", "", last]])
    if skipped := [name for name in table.labels if name not in found]:
        print(f"Not calibrated, as their labels all lie on one side of the middle: {', '.join(skipped)}")
