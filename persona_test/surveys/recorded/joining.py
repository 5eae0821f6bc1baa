"""Joins a file of people's answers to a file of their agents'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.problems import listed, quoted, suggestion
from persona_test.files.tables import column_name
from persona_test.files.text import fold
from persona_test.files.values import is_missing
from persona_test.surveys.exports.privacy import bare, is_private, is_the_services
from persona_test.surveys.exports.questions import code_of
from persona_test.surveys.exports.sheets import Column, Sheet, read_sheet

_NAMES_THE_ITEM = ("variablename", "variable", "item", "question")
_NAMES_THE_SIDE = ("respondenttype", "source", "who")
_HOLDS_THE_ANSWER = ("value", "answer", "response")
_PEOPLE = ("human", "humans", "person", "people", "real")

# By person. It has no empty cell.
Cells = Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Answers:
    """One side's cells, by column."""

    path: Path
    columns: Mapping[str, Cells]
    # Those that are compared unless the user names others.
    questions: Sequence[str]

    @property
    def ids(self) -> set[str]:
        return {person for cells in self.columns.values() for person in cells}

    def name_of(self, name: str) -> str | None:
        alike = (own for own in self.columns if column_name(own) == column_name(name))
        return name if name in self.columns else next(alike, None)

    def cells(self, name: str) -> Cells:
        if (own := self.name_of(name)) is None:
            raise InputError(
                f"{self.path}: no single column is named {quoted(name)}{suggestion(name, self.columns)}. "
                f"It has {listed(self.columns)}."
            )
        return self.columns[own]


def read_sides(people: Path, agents: Path, id_column: str) -> tuple[Answers, Answers]:
    """A file with a row for each answer may hold both sides. The people's own file comes first."""
    theirs, ours = (_sides(read_sheet(path), id_column) for path in (people, agents))
    first, second = theirs.get("people") or theirs.get(""), ours.get("agents") or ours.get("")
    if first is None or second is None:
        path, side = (people, "people") if first is None else (agents, "agents")
        raise InputError(f"{path}: none of its rows is by {side}. Give the people's file first, then the agents'.")
    if more := ours.get("people"):
        added = {name: cells for name, cells in more.columns.items() if not first.name_of(name)}
        first = Answers(path=people, columns={**first.columns, **added}, questions=[*first.questions, *added])
    if first.ids.isdisjoint(second.ids):
        raise InputError(f"No {id_column} of {agents} is in {people}. Name the column that they share with --id.")
    return first, second


def _sides(sheet: Sheet, id_column: str) -> dict[str, Answers]:
    """By "people" and "agents", or by "" where the file does not say."""
    ids = [fold(code_of(cell)) for cell in sheet.column(id_column).cells]
    if "" in ids:
        raise InputError(f"{sheet.path}, row {sheet.numbers[ids.index('')]}: it has no {id_column}. Fill or delete it.")
    item, answer, side = (_first_of(sheet, names) for names in (_NAMES_THE_ITEM, _HOLDS_THE_ANSWER, _NAMES_THE_SIDE))
    if not (item and answer):
        _refuse_repeats(sheet, ids, id_column)
        names = [column.name for column in sheet.columns]
        single = [column for column in sheet.columns if names.count(column.name) == 1]
        questions = [one for one in single if not (is_private(one) or is_the_services(one))]
        columns = {column.name: _filled(dict(zip(ids, column.cells, strict=True))) for column in single}
        questions = [column for column in questions if column is not sheet.column(id_column)]
        return {"": Answers(path=sheet.path, columns=columns, questions=[column.name for column in questions])}
    sides = [""] * len(ids)
    if side and any(fold(cell) in _PEOPLE or side.name.endswith("type") for cell in side.cells):
        sides = ["people" if fold(cell) in _PEOPLE else "agents" for cell in side.cells]
    _refuse_repeats(sheet, list(zip(ids, item.cells, sides, strict=True)), f"{id_column} and {item.name}")
    if len(set(item.cells)) > limits.COLUMNS:
        raise InputError(f"{sheet.path}: over the limit of {limits.COLUMNS:,} different values of {item.name}.")
    found: dict[str, dict[str, dict[str, str]]] = {}
    for person, name, cell, whose in zip(ids, item.cells, answer.cells, sides, strict=True):
        found.setdefault(whose, {}).setdefault(name, {})[person] = cell
    return {
        whose: Answers(
            path=sheet.path,
            columns={name: _filled(cells) for name, cells in own.items()},
            questions=[
                name for name in own if not is_private(Column(name=name, wording=name, cells=[*own[name].values()]))
            ],
        )
        for whose, own in found.items()
    }


def _first_of(sheet: Sheet, names: Sequence[str]) -> Column | None:
    return next((column for name in names for column in sheet.columns if bare(column.name) == name), None)


def _filled(cells: Cells) -> Cells:
    return {person: code_of(cell) for person, cell in cells.items() if not is_missing(cell)}


def _refuse_repeats(sheet: Sheet, keys: Sequence[object], what: str) -> None:
    first: dict[object, int] = {}
    for number, key in zip(sheet.numbers, keys, strict=True):
        if first.setdefault(key, number) != number:
            raise InputError(f"{sheet.path}, row {number}: it has the same {what} as row {first[key]}. Keep one.")
