"""Compare people's answers with their agents' recorded ones, with no model.

Each file has a row for each person, as a survey service exports it, or a row for each answer.
"""

import argparse
import math
from pathlib import Path

from persona_test.core import commands
from persona_test.core.columns import print_columns
from persona_test.core.errors import InputError
from persona_test.reports import printable
from persona_test.stats import EFFECT_MARGIN

TASK = commands.STUDY
_MOST_FINDINGS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("people", type=Path, metavar="PEOPLE")
    add("agents", type=Path, metavar="AGENTS")
    add("--id", required=True, metavar="COLUMN", help="the column that joins the two")
    add("--out", required=True, type=Path, metavar="DIR", help="where the tables, charts and report go")
    add("--items", default="", metavar="A,B=C", help="these columns only; B=C pairs the people's B with the agents' C")
    add("--condition", default="", metavar="COLUMN", help="of an experiment, or A,B for whichever column is filled")
    add("--control", metavar="VALUE", help="the condition that others are held against (default: the first by name)")
    add("--margin", type=float, default=EFFECT_MARGIN, metavar="SD", help="within which effects match (default: 0.2)")
    add("--groups", default="", metavar="A,B", help="also compare within each value of these columns")
    add("--keep", action="append", default=[], metavar="COLUMN=A,B", help="only these people; may be repeated")
    add("--missing", default="", metavar="A,B", help="codes that mean no answer, as in --missing=-9,99")
    add("--range", action="append", default=[], metavar="GLOB=N", help="a scale's length (default: as answered)")


def run(options: argparse.Namespace) -> int:
    from persona_test.surveys.recorded.joining import read_sides
    from persona_test.surveys.recorded.papers import check_folder, findings_of, tables_of, write_study
    from persona_test.surveys.recorded.study import Design, compare

    if not 0 < options.margin <= 1:
        raise InputError(f"--margin is {options.margin}. Give standard deviations, above 0 and up to 1.")
    design = Design(
        items=[_pair(item) if "=" in item else (item, item) for item in _parts(options.items)],
        condition=_parts(options.condition),
        control=options.control,
        groups=_parts(options.groups),
        keep={name: _parts(values) for name, values in map(_pair, options.keep)},
        missing=_parts(options.missing),
        ranges={name: _length(length) for name, length in map(_pair, options.range)},
        margin=options.margin,
    )
    check_folder(options.out)
    study = compare(*read_sides(options.people, options.agents, options.id), design)
    write_study(study, options.out)
    print_columns([list(map(printable, row)) for row in tables_of(study)["Items"]])
    findings = findings_of(study)
    more = [f"The report has {len(findings) - _MOST_FINDINGS} more."] * (len(findings) > _MOST_FINDINGS)
    print(*map(printable, findings[:_MOST_FINDINGS]), *more, f"Report: {options.out / 'report.html'}", sep="\n")
    return 0


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _pair(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not (name and value):
        raise InputError(f"{text!r} needs a name, then =, then a value.")
    return name, value


def _length(text: str) -> float:
    from persona_test.files.values import parse_number

    if not 0 < (length := parse_number(text)) < math.inf:
        raise InputError(f"--range has {text}. Give the scale's highest value less its lowest.")
    return length
