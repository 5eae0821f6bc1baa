"""Joins a table of people's answers to a table of agents' answers, row by row or as two independent samples."""

import fnmatch
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.problems import Problems, listed
from persona_test.files.tables import column_name
from persona_test.files.text import fold
from persona_test.files.values import is_missing, parse_numbers
from persona_test.stats import numbered
from persona_test.surveys.exports.privacy import bare, is_private, is_the_services
from persona_test.surveys.exports.questions import code_of
from persona_test.surveys.exports.sheets import Column, Sheet
from persona_test.surveys.study.coding import Incomparable, code_answers
from persona_test.surveys.study.panel import MOST_UNANSWERED, NO_ANSWER, NOT_ASKED, Codes, Floats, Grouping, Mask, Panel

_NAMES_THE_ITEM = ("variablename", "variable", "item", "question")
_NAMES_THE_SIDE = ("respondenttype", "source", "who")
_HOLDS_THE_ANSWER = ("value", "answer", "response")
_PEOPLE = ("human", "humans", "person", "people", "real")
_ID_NAME = re.compile(r"(?i)id$|^unnamed|^index$|^rownames$")
_MOST_GROUPS = 60

# What identifies a row: its id columns' cells, or its side and its number.
Key = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Design:
    """Which columns play which part."""

    # Without any, the samples are independent.
    id: Sequence[str] = ()
    # The people's column and the agents' column of each item. Without any, all shared columns are compared.
    items: Sequence[tuple[str, str]] = ()
    # Those that must be compared in any case.
    scale_items: Sequence[str] = ()
    weight: str | None = None
    cluster: str | None = None
    # Each factor is one column of conditions, or a column for each condition, of which a person filled one.
    factors: Sequence[Sequence[str]] = ()
    groups: Sequence[str] = ()
    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    missing: Sequence[str] = ()
    # By a pattern of names, the length of a scale whose ends the people did not use.
    ranges: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class _Side:
    """One side's table with a row for each respondent."""

    sheet: Sheet
    keys: Sequence[Key]
    # The columns that are compared unless the user names others.
    questions: Sequence[str]

    def has(self, name: str) -> bool:
        return sum(column_name(column.name) == column_name(name) for column in self.sheet.columns) == 1

    def cells(self, name: str) -> dict[Key, str]:
        pairs = zip(self.keys, self.sheet.column(name).cells, strict=True)
        return {key: code_of(cell) for key, cell in pairs if not is_missing(cell)}


def join(people: Sheet, agents: Sheet, design: Design) -> Panel:
    theirs, ours = _sides(people, "people", design), _sides(agents, "agents", design)
    first, second = theirs.get("people") or theirs.get(""), ours.get("agents") or ours.get("")
    if first is None or second is None:
        path, side = (people.path, "people") if first is None else (agents.path, "agents")
        raise InputError(f"{path}: none of its rows is by {side}. Give the people's file first, then the agents'.")
    if design.id and set(first.keys).isdisjoint(second.keys):
        raise InputError(
            f"No {' and '.join(design.id)} of {agents.path} is in {people.path}. Name the column that they share with "
            "--id, or leave --id out to compare independent samples."
        )
    # The agents' file may hold the people's answers too, such as outcomes derived from the raw export.
    if design.id and "people" in ours:
        first = _with_columns_of(first, ours["people"])
    return _Join(first, second, design).panel([*people.notes, *agents.notes])


class _Join:
    def __init__(self, people: _Side, agents: _Side, design: Design) -> None:
        self._people, self._agents, self._design = people, agents, design
        self._missing, self._notes = set(map(fold, design.missing)), list[str]()
        self._keys = list(agents.keys) if design.id else [*people.keys, *agents.keys]
        if design.id and (alone := len(set(people.keys) - set(agents.keys))):
            self._notes.append(f"Left out: {alone} people with no agent.")
        for name, values in design.keep.items():
            wanted = {fold(code_of(value)) for value in values}
            self._keys = [key for key, cell in zip(self._keys, self._trait(name), strict=True) if fold(cell) in wanted]
            if not self._among(people).any() or not self._among(agents).any():
                raise InputError(f"--keep leaves nobody to compare: no {name} is {listed(values)}.")
        self._weights = self._weights_of(people) | ({} if design.id else self._weights_of(agents))
        self._keys = [key for key in self._keys if self._weights.get(key) != 0]
        if not self._among(people).any() or not self._among(agents).any():
            raise InputError(f"Every weight in {design.weight} is zero.")

    def panel(self, notes: Sequence[str]) -> Panel:
        design, items, columns = self._design, [], []
        by_codes: dict[frozenset[str], list[str]] = {}
        named = [*design.items, *((name, name) for name in design.scale_items if design.items)]
        for theirs, ours in _once(named) or self._shared():
            column = self._people.sheet.column(theirs)
            span = next((span for name, span in design.ranges.items() if fnmatch.fnmatch(column.name, name)), None)
            cells = self._cells(self._people, theirs), self._cells(self._agents, ours)
            try:
                item, human, agent, dropped = code_answers(column, *cells, span=span)
            except Incomparable as error:
                if design.items:
                    raise
                self._notes.append(f"Left out: {error}")
                continue
            if dropped:
                by_codes.setdefault(dropped, []).append(item.key)
            if (human >= 0).any() or (design.items and (agent >= 0).any()):
                items.append(item)
                columns.append(
                    (human, np.where(agent >= 0, agent, np.where(self._owes(human, agent), NO_ANSWER, NOT_ASKED)))
                )
        if not items:
            paths = f"{self._people.sheet.path} and {self._agents.sheet.path}"
            raise InputError(f"{paths} share no column of answers. Pair them with --items A=B. {' '.join(self._notes)}")
        self._notes += [
            f"Read as no answer: {listed(sorted(codes))} in {listed(keys)}." for codes, keys in by_codes.items()
        ]
        human, agent = (np.column_stack(side) for side in zip(*columns, strict=True))
        weights = np.array([self._weights.get(key, 1.0) for key in self._keys])
        return Panel(
            items=items,
            human=human,
            agent=agent,
            retest=np.full_like(human, NOT_ASKED),
            is_paired=bool(design.id),
            weights=weights,
            agent_weights=self._agent_weights(weights),
            clusters=np.array(numbered(self._clusters())),
            groups={name: _grouping(f"--groups {name}", self._trait(name), fewest=1) for name in design.groups},
            factors={", ".join(names): self._factor(names) for names in design.factors},
            notes=[*dict.fromkeys([*notes, *self._notes])],
            seed=design.seed,
        )

    def _among(self, side: _Side) -> Mask:
        keys = set(side.keys)
        return np.array([key in keys for key in self._keys], dtype=bool)

    def _cells(self, side: _Side, name: str) -> list[str]:
        # A person may well have the number 99.
        missing = () if name == self._design.cluster else self._missing
        cells = {key: cell for key, cell in side.cells(name).items() if fold(cell) not in missing}
        return [cells.get(key, "") for key in self._keys]

    def _trait(self, name: str) -> list[str]:
        """A column that describes a row. An agent has its person's value, and without a person, its own."""
        if not self._design.id:
            return [
                a or b for a, b in zip(*(self._cells(side, name) for side in (self._people, self._agents)), strict=True)
            ]
        if not self._agents.has(name):
            return self._cells(self._people, name)
        if not self._people.has(name):
            return self._cells(self._agents, name)
        both = zip(
            self._among(self._people), self._cells(self._people, name), self._cells(self._agents, name), strict=True
        )
        return [theirs if has_person else ours for has_person, theirs, ours in both]

    def _shared(self) -> list[tuple[str, str]]:
        design = self._design
        roles = (*design.groups, *design.keep, *(name for names in design.factors for name in names))
        others = {column_name(name) for name in (*roles, design.weight or "", design.cluster or "")}
        names = [name for name in self._people.questions if self._agents.has(name) and column_name(name) not in others]
        return [(name, name) for name in names if not _is_an_id(self._people.sheet.column(name))]

    def _owes(self, human: Codes, agent: Codes) -> Mask:
        """The rows in which a missing answer is the agent's fault. People skip some questions too."""
        if self._design.id:
            return human >= 0
        theirs, ours = self._among(self._people), self._among(self._agents)
        return ours & ((agent[ours] < 0).mean() - (human[theirs] < 0).mean() > MOST_UNANSWERED)

    def _weights_of(self, side: _Side) -> dict[Key, float]:
        """The agents' file need not have the column."""
        name, keys = self._design.weight, set(self._keys)
        if name is None or (side is self._agents and not side.has(name)):
            if name and not self._design.id:
                self._notes.append(f"The agents are not weighted, because {side.sheet.path} has no column {name}.")
            return {}
        rows = side.sheet.table([name]).rows
        with Problems() as problems:
            weights = parse_numbers(rows, name, problems)
            for key, row, weight in zip(side.keys, rows, weights, strict=True):
                if key in keys and (not row[name] or (weight or 0) < 0):
                    problems.add(f"{row.place}, {name}", "give a weight above 0, or 0 to leave the respondent out.")
        return {key: weight or 0.0 for key, weight in zip(side.keys, weights, strict=True)}

    def _agent_weights(self, weights: Floats) -> Floats:
        if not self._design.id or self._among(self._people).all():
            return weights
        own = self._weights_of(self._agents)
        found = np.array([own.get(key, 1.0) for key in self._keys])
        return found if found.all() else np.ones_like(weights)

    def _clusters(self) -> Sequence[object]:
        if (name := self._design.cluster) is None:
            return self._keys
        cells = self._trait(name)
        if "" in cells:
            key = self._keys[cells.index("")]
            side = self._people if key in self._people.keys else self._agents
            number = side.sheet.numbers[side.keys.index(key)]
            raise InputError(f"{side.sheet.path}, row {number}: it has no {name}. Fill or delete it.")
        # Independent samples may number their clusters alike.
        sides = [True] * len(cells) if self._design.id else self._among(self._people).tolist()
        return list(zip(sides, map(fold, cells), strict=True))

    def _factor(self, names: Sequence[str]) -> Grouping:
        columns = [self._trait(name) for name in names]
        filled = [[name for name, cell in zip(names, row, strict=True) if cell] for row in zip(*columns, strict=True)]
        if any(len(own) > 1 for own in filled):
            raise InputError(
                f"Some people filled more than one of {listed(names)}, so those are not the arms of one experiment. "
                "For several factors, repeat --condition."
            )
        labels = columns[0] if len(names) == 1 else ["".join(own) for own in filled]
        return _grouping(f"--condition {','.join(names)}", labels, fewest=2)


def _grouping(option: str, labels: Sequence[str], *, fewest: int) -> Grouping:
    spelt = {fold(label): label for label in sorted(set(labels), reverse=True)}
    found = Grouping.of([spelt[fold(label)] for label in labels])
    if not fewest <= len(found.levels) <= _MOST_GROUPS:
        raise InputError(f"{option} has {len(found.levels)} values. Name a column with {fewest} to {_MOST_GROUPS}.")
    return found


def _once(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """The first pair for each of the people's columns."""
    first: dict[str, tuple[str, str]] = {}
    for pair in pairs:
        first.setdefault(column_name(pair[0]), pair)
    return list(first.values())


def _is_an_id(column: Column) -> bool:
    return bool(_ID_NAME.search(column.name)) and len(set(column.filled)) > _MOST_GROUPS


def _sides(sheet: Sheet, side: str, design: Design) -> dict[str, _Side]:
    """By "people" and "agents", or by "" where the table does not say whose its rows are."""
    item, answer, whose = (_first_of(sheet, names) for names in (_NAMES_THE_ITEM, _HOLDS_THE_ANSWER, _NAMES_THE_SIDE))
    id_columns = [sheet.column(name) for name in design.id]
    keys = [tuple(fold(code_of(cell)) for cell in row) for row in zip(*(one.cells for one in id_columns), strict=True)]
    if blank := next((number for number, key in zip(sheet.numbers, keys, strict=False) if "" in key), None):
        raise InputError(f"{sheet.path}, row {blank}: it has no {listed(design.id)}. Fill or delete it.")
    keys = keys or [(side, str(number)) for number in sheet.numbers]
    if not (item and answer):
        _refuse_repeats(sheet, keys, " and ".join(design.id))
        names = Counter(column_name(column.name) for column in sheet.columns)
        single = [one for one in sheet.columns if names[column_name(one.name)] == 1 and one not in id_columns]
        questions = [one.name for one in single if not (is_private(one) or is_the_services(one))]
        return {"": _Side(sheet=sheet, keys=keys, questions=questions)}
    sides = [""] * len(keys)
    if whose and any(fold(cell) in _PEOPLE or whose.name.endswith("type") for cell in whose.cells):
        sides = ["people" if fold(cell) in _PEOPLE else "agents" for cell in whose.cells]
    _refuse_repeats(sheet, list(zip(keys, item.cells, sides, strict=True)), " and ".join([*design.id, item.name]))
    others = [column for column in sheet.columns if column not in (item, answer, whose)]
    rows = {name: [row for row, own in enumerate(sides) if own == name] for name in dict.fromkeys(sides)}
    return {name: _widened(sheet, keys, own, item, answer, others) for name, own in rows.items()}


def _widened(
    sheet: Sheet, keys: Sequence[Key], rows: Sequence[int], item: Column, answer: Column, others: Sequence[Column]
) -> _Side:
    """From a row for each answer to a row for each respondent, whose other columns come from their first row."""
    first = {keys[row]: row for row in reversed(rows)}
    by_item: dict[str, dict[Key, str]] = {}
    for row in rows:
        by_item.setdefault(item.cells[row], {})[keys[row]] = answer.cells[row]
    if len(by_item) > limits.COLUMNS or len(by_item) * len(first) > limits.TABLE_CELLS:
        raise InputError(
            f"{sheet.path}: too many different values of {item.name}. Keep those to compare, and give --id."
        )
    answers = [
        Column(name=name, wording=name, cells=[own.get(key, "") for key in first]) for name, own in by_item.items()
    ]
    rest = [replace(one, cells=[one.cells[row] for row in first.values()]) for one in others if one.name not in by_item]
    wide = replace(sheet, columns=[*answers, *rest], numbers=[sheet.numbers[row] for row in first.values()])
    return _Side(sheet=wide, keys=list(first), questions=[column.name for column in answers if not is_private(column)])


def _with_columns_of(side: _Side, other: _Side) -> _Side:
    keys = [*dict.fromkeys([*side.keys, *other.keys])]
    blanks = [""] * (len(keys) - len(side.keys))
    added = {name: other.cells(name) for name in other.questions if not side.has(name)}
    columns = [replace(column, cells=[*column.cells, *blanks]) for column in side.sheet.columns]
    columns += [
        Column(name=name, wording=name, cells=[own.get(key, "") for key in keys]) for name, own in added.items()
    ]
    sheet = replace(side.sheet, columns=columns, numbers=[*side.sheet.numbers, *[0] * len(blanks)])
    return _Side(sheet=sheet, keys=keys, questions=[*side.questions, *added])


def _first_of(sheet: Sheet, names: Sequence[str]) -> Column | None:
    return next((column for name in names for column in sheet.columns if bare(column.name) == name), None)


def _refuse_repeats(sheet: Sheet, keys: Sequence[object], what: str) -> None:
    first: dict[object, int] = {}
    for number, key in zip(sheet.numbers, keys, strict=True):
        if first.setdefault(key, number) != number:
            raise InputError(
                f"{sheet.path}, row {number}: it has the same {what} as row {first[key]}. Keep one. If a person has "
                "several rows, name columns that tell them apart, as in --id PERSON,TASK --cluster PERSON."
            )
