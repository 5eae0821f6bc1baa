"""Ideology questions from a table of yes-or-no positions on issues, such as a candidate questionnaire."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.core.seeding import digest
from persona_test.fidelity.importers.legislature import BuiltSuite, as_sentence
from persona_test.files.problems import Problems, quoted
from persona_test.files.tables import Row, Table, read_table
from persona_test.files.text import fold
from persona_test.files.values import parse_dates
from persona_test.suites import Persona, Question, Suite, unknown_persona

_OPTIONS = ("Yes", "No")
_POSITIONS = dict.fromkeys(("yes", "y", "true", "1", "1.0", "support", "supports", "agree", "for", "yea"), "Yes")
_POSITIONS |= dict.fromkeys(("aye", "in favor", "in favour"), "Yes")
_POSITIONS |= dict.fromkeys(("no", "n", "false", "0", "0.0", "oppose", "opposes", "disagree", "against", "nay"), "No")
_NO_POSITION = {"", "-", "?", "na", "n/a", "#n/a", "unknown", "unknown position", "undecided", "no answer", "refused"}
_NO_POSITION |= {"abstain", "abstained", "abstention", "absent", "excused", "present", "not voting", "nv"}
_TRAITS = ("party", "caucus", "state")
_ABOUT_THE_PERSON = ("persona", "name", "profile", "date", *_TRAITS)


def build_positions(path: Path, *, suite: Suite | None = None, date: datetime.date | None = None) -> BuiltSuite:
    """One row for each person and issue, or one for each person with a column for each issue.

    The questions join `suite`. Without one, the personas come from the table. `date` is for rows that have none.
    """
    table = read_table(path, required=["persona"])
    personas = {persona.id: persona for persona in suite.personas} if suite else _personas(table)
    questions: dict[tuple[str, str], Question] = {}
    undecided, strangers = 0, dict[str, Row]()
    with Problems() as problems:
        for row, dated in zip(table.rows, parse_dates(table.rows, "date", problems), strict=True):
            persona = personas.get(row["persona"])
            if persona is None:
                strangers.setdefault(row["persona"], row)
                continue
            for issue, cell in _cells(table, row):
                answer = read_position(cell)
                if answer == "":
                    undecided += 1
                elif answer is None or not issue:
                    fault = (
                        f"{quoted(cell)} on {quoted(issue)} is neither yes nor no." if issue else "no issue is named."
                    )
                    problems.add(row.place, fault)
                else:
                    text = issue if issue.endswith("?") else f"Do you support this? {as_sentence(issue)}"
                    id = f"position-{digest(text)[:10]}"
                    question = Question(id, persona, text, _OPTIONS, answer, "ideology", date=dated or date)
                    if questions.setdefault((persona.id, id), question).answer != answer:
                        problems.add(row.place, f"{quoted(persona.id)} has both yes and no on {quoted(issue)}.")
        # A table may cover more people than the suite, but one that matches nobody has the wrong kind of id.
        for id, row in strangers.items():
            if not id or not questions:
                problems.add(row.place, unknown_persona(id, personas))
    if not questions:
        raise InputError(f"{path}: there are no yes-or-no positions in it.")
    notes = [f"{undecided:,} cells with no position"] if undecided else []
    if strangers:
        notes.append(
            f"positions of {len(strangers):,} people who are not in the suite, such as {next(iter(strangers))}"
        )
    base = suite or Suite([], [])
    kept = [question for question in base.questions() if (question.persona.id, question.id) not in questions]
    joined = Suite(
        personas.values(),
        [*kept, *questions.values()],
        source=f"{base.source} Issue positions from {path.name}.".strip(),
        model_written=base.model_written,
        fictional=base.fictional,
    )
    return BuiltSuite(suite=joined, notes=notes)


def read_position(cell: str) -> str | None:
    """The position as "Yes" or "No". It is "" if the cell says that there is none, and None if it cannot be parsed."""
    position = fold(cell).removesuffix(".")
    return "" if position in _NO_POSITION else _POSITIONS.get(position)


def _cells(table: Table, row: Row) -> Iterator[tuple[str, str]]:
    issue = next((name for name in ("issue", "question", "text") if name in table.columns), None)
    position = next((name for name in ("position", "answer") if name in table.columns), None)
    if issue and position:
        yield row[issue], row[position]
    elif issue or position:
        raise InputError(f"{table.path}: a table with one row for each issue needs the columns issue and position.")
    else:
        yield from ((table.headers[name], row[name]) for name in table.columns if name not in _ABOUT_THE_PERSON)


def _personas(table: Table) -> dict[str, Persona]:
    fields: dict[str, dict[str, str]] = {}
    for row in table.rows:
        if row["persona"]:
            known = fields.setdefault(row["persona"], {})
            known.update({name: row[name] for name in _ABOUT_THE_PERSON if row.get(name) and name not in known})
    personas = {}
    for id, known in fields.items():
        name, traits = known.get("name", id), {trait: known[trait] for trait in _TRAITS if trait in known}
        described = " ".join([as_sentence(name), *(f"{trait.capitalize()}: {traits[trait]}." for trait in traits)])
        personas[id] = Persona(id, name, known.get("profile", described), traits)
    return personas
