"""An export as columns, with its extra header rows read as what they are."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from persona_test.core.errors import InputError
from persona_test.files.frames import cell_text
from persona_test.files.problems import Problems, listed, quoted, suggestion
from persona_test.files.rows import Layout, Row
from persona_test.files.tables import Line, Table, column_name, is_grid, read_grid, read_table
from persona_test.files.text import AnyPath
from persona_test.files.values import is_missing

if TYPE_CHECKING:
    from pandas import DataFrame

Source = Literal["qualtrics", "surveymonkey", "table"]

# The row of import ids is JSON, or in 2016 nearly so.
_IMPORT_ID, _CHOICE_ID = (re.compile(rf"""["']{name}["']: *["']([^"']*)""") for name in ("ImportId", "choiceId"))
_HEADER_WITHIN = 8
# Qualtrics's Status, as a label or as a code. The codes are sums of 1 (preview), 2 (test), 4, 8 (spam) and 16.
_NO_PERSON = re.compile(r".*(?:preview|test|spam).*|(?:1|2|8|9|12|17)(?:\.0)?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str
    wording: str
    cells: Sequence[str] = field(repr=False)
    # Qualtrics: such as QID7 or 1_QID31_TEXT, and the box that the column stands for.
    import_id: str = ""
    choice: str = ""
    # SurveyMonkey: the option or the row of a matrix.
    part: str = ""
    # SPSS and Stata: by code, in order.
    labels: Mapping[str, str] = field(default_factory=dict)
    # An ordered pandas Categorical: its categories, from the lowest.
    order: Sequence[str] = ()

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if not is_missing(cell)]


@dataclass(frozen=True, kw_only=True)
class Sheet:
    path: Path
    source: Source
    columns: Sequence[Column]
    # Each respondent's row, as a spreadsheet numbers it.
    numbers: Sequence[int]
    # What the user must be told about the reading.
    notes: Sequence[str] = ()

    def find(self, name: str) -> Column | None:
        exact = [column for column in self.columns if column.name == name]
        found = exact or [column for column in self.columns if column_name(column.name) == column_name(name)]
        if len(found) > 1:
            raise InputError(f"{self.path}: {len(found)} columns are named {quoted(name)}. Rename all but one.")
        return found[0] if found else None

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        names = [column.name for column in self.columns]
        raise InputError(
            f"{self.path}: no column named {quoted(name)}{suggestion(name, names)}. It has {listed(names)}."
        )

    def table(self, names: Sequence[str]) -> Table:
        """The named columns, for a codebook."""
        columns = {column_name(name): self.column(name) for name in names}
        layout = Layout(path=self.path, prefix=f"{self.path}, row", positions=dict(zip(columns, itertools.count())))
        cells = zip(*(column.cells for column in columns.values()), strict=True)
        return Table(
            path=self.path,
            columns=tuple(columns),
            rows=[Row(layout, number, row) for number, row in zip(self.numbers, cells, strict=True)],
            headers={name: column.name for name, column in columns.items()},
            labels={name: column.wording for name, column in columns.items()},
            value_labels={},
        )


def read_sheet(path: AnyPath) -> Sheet:
    sheet = read_service_export(path) or _of_table(read_table(path))
    if not sheet.numbers:
        raise InputError(f"{path}: it has no respondents.")
    return sheet


def sheet_of_frame(frame: "DataFrame", name: str) -> Sheet:
    """A named index counts as a column. `name` stands for the frame in messages."""
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    if frame.empty:
        raise InputError(f"{name}: it has no respondents.")
    columns = [
        Column(
            name=str(header),
            wording=str(header),
            cells=["" if missing else cell_text(value) for value, missing in zip(values, values.isna(), strict=True)],
            order=list(map(cell_text, values.cat.categories)) if getattr(values.dtype, "ordered", False) else (),
        )
        for header, values in frame.items()
    ]
    return Sheet(path=Path(name), source="table", columns=columns, numbers=range(1, len(frame) + 1))


def read_service_export(path: AnyPath) -> Sheet | None:
    """None unless its header has the two or three rows of Qualtrics or SurveyMonkey."""
    if not is_grid(path := Path(path)):
        return None
    with Problems() as problems:
        lines = read_grid(path, problems)
        start = list(itertools.islice(lines, _HEADER_WITHIN))
        for at, (first, second, third) in enumerate(_threes(start)):
            if _has_import_ids(third):
                return _qualtrics(path, first, second, third, [*start[at + 3 :], *lines])
            if _has_import_ids(second):
                return _qualtrics(path, first, [], second, [*start[at + 2 :], *lines])
            if _is_qualtrics_wording(first, second):
                return _qualtrics(path, first, second, [], [*start[at + 2 :], *lines])
            if _is_surveymonkey(first, second):
                return _surveymonkey(path, first, second, [*start[at + 2 :], *lines])
    return None


def _threes(lines: Sequence[Line]) -> list[list[list[str]]]:
    rows = [*(cells for _, cells in lines), []]
    return [rows[at : at + 3] for at in range(len(rows) - 2)]


def _has_import_ids(cells: Sequence[str]) -> bool:
    return any(cell.startswith("{") and _IMPORT_ID.search(cell) for cell in cells)


def _is_qualtrics_wording(names: Sequence[str], wordings: Sequence[str]) -> bool:
    pairs = {(name, wording.replace(" ", "")) for name, wording in zip(names, wordings, strict=False)}
    known = {("V1", "ResponseID"), ("ResponseID", "ResponseID"), ("ResponseId", "ResponseID")}
    return not pairs.isdisjoint({*known, ("StartDate", "StartDate")})


def _is_surveymonkey(names: Sequence[str], parts: Sequence[str]) -> bool:
    starts_with_id = re.fullmatch(r"respondent.?id", names[0], re.IGNORECASE) and parts[:1] == [""]
    return bool(starts_with_id) and (not all(names) or any(part.endswith("Response") for part in parts))


def _qualtrics(path: Path, names: list[str], wordings: list[str], ids: list[str], lines: list[Line]) -> Sheet:
    columns = []
    for name, wording, stated, cells in _by_column(path, [names, wordings, ids], lines):
        import_id, choice = (found[1] if (found := each.search(stated)) else "" for each in (_IMPORT_ID, _CHOICE_ID))
        # The oldest exports number their own columns, and name them in the second row.
        name = wording if not ids and re.fullmatch(r"V\d+", name) else name
        if name:
            columns.append(Column(name=name, wording=wording or name, cells=cells, import_id=import_id, choice=choice))
    return _only_people(Sheet(path=path, source="qualtrics", columns=columns, numbers=[number for number, _ in lines]))


def _only_people(sheet: Sheet) -> Sheet:
    """Without previews, tests and spam, unless the export has nothing else, as when a survey is being tried out."""
    own = (column for column in sheet.columns if column.name == "Status" and not column.import_id.startswith("QID"))
    if (status := next(own, None)) is None:
        return sheet
    kept = [not _NO_PERSON.fullmatch(cell) for cell in status.cells]
    if all(kept):
        return sheet
    if not any(kept):
        return replace(
            sheet, notes=[f"{sheet.path}: all {len(kept)} responses are previews, tests or spam, not people."]
        )
    return replace(
        sheet,
        columns=[replace(column, cells=list(itertools.compress(column.cells, kept))) for column in sheet.columns],
        numbers=list(itertools.compress(sheet.numbers, kept)),
        notes=[f"{sheet.path}: left out {kept.count(False)} of {len(kept)} responses as previews, tests or spam."],
    )


def _surveymonkey(path: Path, wordings: list[str], parts: list[str], lines: list[Line]) -> Sheet:
    columns, question = [], ""
    for wording, part, _, cells in _by_column(path, [wordings, parts, []], lines):
        question = wording or question
        name = question if part in ("", "Response", "Open-Ended Response") else f"{question} [{part}]"
        if wording or part:
            columns.append(Column(name=name, wording=question, part=part, cells=cells))
    return Sheet(path=path, source="surveymonkey", columns=columns, numbers=[number for number, _ in lines])


def _by_column(path: Path, headers: list[list[str]], lines: list[Line]) -> list[tuple[str, str, str, Sequence[str]]]:
    width = max(map(len, headers))
    if wide := next((number for number, cells in lines if any(cells[width:])), None):
        raise InputError(f"{path}, row {wide}: it has more cells than the header. Export the file again.")
    rows = [(cells + [""] * width)[:width] for cells in (*headers, *(cells for _, cells in lines))]
    return [(cells[0], cells[1], cells[2], cells[3:]) for cells in zip(*rows, strict=True)]


def _of_table(table: Table) -> Sheet:
    columns = [
        Column(
            name=(header := table.headers.get(name, name)),
            wording=table.labels.get(name) or header,
            cells=[row.get(name, "") for row in table.rows],
            labels=table.value_labels.get(name, {}),
        )
        for name in table.columns
    ]
    return Sheet(path=table.path, source="table", columns=columns, numbers=[row.number for row in table.rows])
