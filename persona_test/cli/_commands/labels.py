"""Export a random sample of judged texts for people to label, or correct a judge's means with those labels."""

from __future__ import annotations

import argparse
import json
from fnmatch import fnmatchcase
from pathlib import Path

from persona_test.core import commands
from persona_test.core.commands import print_columns, with_interval
from persona_test.core.errors import InputError
from persona_test.files.writing import write_text
from persona_test.judges import FORMAT, Correction, Population, correct, export_sheet, populations
from persona_test.runs import checks_of, load_record, refuse_other_record_file

TASK = commands.JUDGE


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("export", "import"), help="write a sheet to label, or read the labels back")
    add("record", type=Path, help="the run's --persona-out folder")
    add("sheet", type=Path, help="the CSV file to write, or the filled-in table to read")
    add("--size", type=int, default=100, metavar="N", help="texts to export per rubric (default: %(default)s)")
    add("--check", default="*", metavar="GLOB", help="use only the checks whose names match this pattern")
    add("--seed", type=int, default=0, metavar="N", help="the seed of the sample (default: %(default)s)")


def run(options: argparse.Namespace) -> int:
    record = load_record(options.record)
    names = {check["id"]: check["name"] for check in checks_of(record.summary)}
    cases = ((check, names.get(check, check), case) for check, case in record.results(transcripts=False))
    judged = populations((check, name, case) for check, name, case in cases if fnmatchcase(name, options.check))
    (_export if options.action == "export" else _import)(judged, options)
    return 0


def _export(judged: list[Population], options: argparse.Namespace) -> None:
    if options.size < 1:
        raise InputError(f"--size is {options.size}. Give 1 or more texts.")
    if options.sheet.suffix.lower() != ".csv":
        raise InputError(f"{options.sheet}: the sheet is written as CSV. Give a name that ends in .csv.")
    if options.sheet.exists():
        raise InputError(f"{options.sheet} exists and may hold labels. Delete it, or give another name.")
    rows, guide = export_sheet(options.sheet, judged, size=options.size, seed=options.seed)
    print(
        f"Wrote {rows} texts to {options.sheet}, and their rubrics to {guide}. Keep {options.record}: import needs it."
    )


def _import(judged: list[Population], options: argparse.Namespace) -> None:
    corrections = correct(options.sheet, judged, seed=options.seed)
    names = [found.population.dimension for found in corrections]
    rows = [["check", "rubric", "judged", "labelled", "judge's mean", "corrected mean", "judge's AUC"]]
    for found in corrections:
        population = found.population
        name = population.dimension if names.count(population.dimension) == 1 else population.check
        counts = [str(len(population.ratings)), str(found.labelled)]
        means = [f"{found.judge_mean:.2f}", with_interval(found.corrected)]
        rows.append([name, population.rubric.name, *counts, *means, with_interval(found.auc)])
    print_columns(rows)
    if blank := sum(found.blank for found in corrections):
        print(
            f"{blank} cells are still empty. The means are valid only if rows were skipped regardless of their texts."
        )
    path = options.record / "corrected.json"
    refuse_other_record_file(path)
    write_text(path, json.dumps({"format": FORMAT, "means": list(map(_entry, corrections))}, indent=1) + "\n")
    print(f"Stored in {path}")


def _entry(found: Correction) -> dict[str, str | float]:
    return {
        "check": found.population.check,
        "dimension": found.population.dimension,
        "rubric": found.population.rubric.name,
        "judged": len(found.population.ratings),
        "labelled": found.labelled,
        "judge_mean": found.judge_mean,
        **found.corrected._asdict(),
    }
