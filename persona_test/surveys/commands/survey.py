"""Compare people's answers with agents' recorded answers, with no model.

Each file has a row for each respondent, as a survey service exports it, or a row for each answer. In place of the two
files, you can name the --persona-out folder of a pytest run.
"""

import argparse
from pathlib import Path

from persona_test.core import commands
from persona_test.core.commands import print_columns
from persona_test.core.errors import InputError
from persona_test.reports import printable
from persona_test.stats import EFFECT_MARGIN

TASK = commands.STUDY
_MOST_FINDINGS, _MOST_ROWS = 10, 30
_FOR_FILES = ("id", "items", "weight", "cluster", "condition", "groups", "keep", "missing", "range")


def configure(parser: argparse.ArgumentParser) -> None:
    def repeated(name: str, metavar: str, help: str) -> None:
        add(name, action="append", default=[], metavar=metavar, help=f"{help}; may be repeated")

    add = parser.add_argument
    add("people", type=Path, metavar="PEOPLE", help="the people's answers, or the folder of a run")
    add("agents", type=Path, nargs="?", metavar="AGENTS", help="the agents' answers")
    add("--out", required=True, type=Path, metavar="DIR", help="where the report, tables and charts go")
    repeated("--id", "COLUMN", "joins each agent to its person. Without it, the samples are independent")
    repeated("--items", "A,B=C", "compare only these columns. B=C pairs the people's B with the agents' C")
    add("--weight", metavar="COLUMN", help="the people's survey weights")
    add("--cluster", metavar="COLUMN", help="rows with the same value are one person, as in a conjoint")
    repeated("--condition", "COLUMN", "a factor of an experiment, or A,B for whichever of those columns is filled")
    repeated("--control", "LEVEL", "the level that others are compared with, or FACTOR=LEVEL (default: first by name)")
    add("--margin", type=float, default=EFFECT_MARGIN, metavar="SD", help="within which effects match (default: 0.2)")
    repeated("--scale", "NAME=A,B,-C", "a scale of several items. A minus reverses one")
    repeated("--groups", "A,B", "also compare within each value of these columns")
    repeated("--keep", "COLUMN=A,B", "compare only the respondents with these values")
    repeated("--missing", "A,B", "codes that mean no answer, as in --missing=-9,99")
    repeated("--range", "GLOB=N", "the length of these items' scale (default: the range of the answers)")
    add("--check", metavar="NAME", help="with a run's folder, the check to study")
    add("--seed", type=int, default=0, metavar="N", help="seeds the bootstraps (default: 0)")


def run(options: argparse.Namespace) -> int:
    from persona_test.files.values import parse_number
    from persona_test.surveys import compare_answers, compare_run
    from persona_test.surveys.study.exhibits import tables_of

    scales = {name: _parts(items) for name, items in map(_pair, options.scale)}
    if len(scales) < len(options.scale):
        raise InputError("Two scales have the same name. Give each --scale its own.")
    shared = {"control": options.control, "scales": scales, "margin": options.margin, "seed": options.seed}
    if options.agents is not None:
        if options.check:
            raise InputError("--check chooses among the checks of a run. With two files, leave it out.")
        study = compare_answers(
            options.people,
            options.agents,
            id=_parts(*options.id),
            items=dict(_pair(item) if "=" in item else (item, item) for item in _parts(*options.items)),
            weight=options.weight,
            cluster=options.cluster,
            condition=[_parts(factor) for factor in options.condition],
            groups=_parts(*options.groups),
            keep={name: _parts(values) for name, values in map(_pair, options.keep)},
            missing=_parts(*options.missing),
            ranges={name: parse_number(length) for name, length in map(_pair, options.range)},
            out=options.out,
            **shared,
        )
    elif not options.people.is_dir():
        raise InputError(f"{options.people} is not the folder of a run. Name the agents' file after the people's.")
    elif given := [f"--{name}" for name in _FOR_FILES if getattr(options, name)]:
        raise InputError(f"{given[0]} describes two files. A run's record says this itself, so leave it out.")
    else:
        study = compare_run(options.people, check=options.check, out=options.out, **shared)
    findings = [f"{place}. {one.text}" for place, one in enumerate(study.tables.findings, 1)]
    print(
        *map(printable, [study.summary, *findings[:_MOST_FINDINGS], *_more(findings, _MOST_FINDINGS), *study.notes]),
        sep="\n",
    )
    for name, table in tables_of(study.tables).items():
        if name not in ("groups", "overall"):
            print()
            print_columns([table.data["columns"], *table.data["rows"][:_MOST_ROWS]])
            print(*_more(table.data["rows"], _MOST_ROWS), end="\n" * (len(table.data["rows"]) > _MOST_ROWS))
    print(f"\nReport: {options.out / 'report.html'}")
    return 0


def _more(lines: list[str], shown: int) -> list[str]:
    return [f"The report has {len(lines) - shown} more."] if len(lines) > shown else []


def _parts(*texts: str) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def _pair(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise InputError(f"{text!r} needs a name, then =, then a value.")
    return name, value
