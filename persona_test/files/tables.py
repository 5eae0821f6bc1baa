"""Reads users' tables: suites, surveys, labels and transcripts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files._delimited import delimited_lines
from persona_test.files._grid import Line as Line
from persona_test.files._grid import grid_rows
from persona_test.files._labelled import labelled_rows
from persona_test.files._objects import document_rows, json_lines_rows
from persona_test.files.frames import parquet_rows
from persona_test.files.problems import Problems, listed
from persona_test.files.rows import Layout
from persona_test.files.rows import Row as Row
from persona_test.files.rows import column_name as column_name
from persona_test.files.text import AnyPath, check_file

_DOCUMENTS = (".json", ".yaml", ".yml")
_JSON_LINES = (".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm")
_LABELLED = (".sav", ".zsav", ".dta")
SUFFIXES = (".csv", ".tsv", ".tab", *_DOCUMENTS, *_JSON_LINES, *_WORKBOOKS, *_LABELLED, ".parquet")


@dataclass(frozen=True, kw_only=True)
class Table:
    path: Path
    # In the file's order, as `column_name` spells them.
    columns: Sequence[str]
    rows: Sequence[Row] = field(repr=False)
    # Each column's name as the file spells it.
    headers: Mapping[str, str] = field(repr=False)
    # SPSS and Stata only: each variable's wording, and its answers' labels by code, in order.
    labels: Mapping[str, str] = field(repr=False)
    value_labels: Mapping[str, Mapping[str, str]] = field(repr=False)


def read_table(
    path: AnyPath, *, required: Iterable[str] = (), problems: Problems | None = None, codes: bool = False
) -> Table:
    """Naming the `required` columns also helps to find the header and the sheet.

    Given `problems`, unreadable rows are added to it and left out, so that the caller can list its own beside them.
    With `codes`, an SPSS file's cells are its raw codes, those that it declares missing included.
    """
    layout = _layout(path, required)
    layout.codes = codes
    check_file(layout.path, limits.TABLE_BYTES)
    rows: list[Row] = []
    with Problems() as own:
        for row in _rows(layout, own if problems is None else problems):
            rows.append(row)
            cells = len(rows) * (len(layout.positions) + layout.unnamed)
            if len(rows) > limits.TABLE_ROWS or cells > limits.TABLE_CELLS:
                limit = f"{limits.TABLE_ROWS:,} rows or {limits.TABLE_CELLS:,} cells"
                raise InputError(f"{path}: over the limit of {limit}. Split the file, or drop unused columns.")
    return Table(
        path=layout.path,
        columns=tuple(layout.positions) or tuple(layout.required),
        rows=rows,
        headers=layout.headers,
        labels=layout.labels,
        value_labels=layout.value_labels,
    )


def stream_table(path: AnyPath, problems: Problems, *, required: Iterable[str] = ()) -> Iterator[Row]:
    """Rows one at a time, for a table too large to hold. Read cells with `get`: a later object may add a column."""
    layout = _layout(path, required)
    check_file(layout.path, limits.STREAM_BYTES)
    return _rows(layout, problems)


def is_grid(path: Path) -> bool:
    """Whether it is CSV, TSV or a workbook, whose cells have no types."""
    return path.suffix.lower() not in (*_DOCUMENTS, *_JSON_LINES, *_LABELLED, ".parquet")


def read_grid(path: Path, problems: Problems) -> Iterator[Line]:
    """A grid's lines that are not empty, with their numbers: for a file whose header is more than one row."""
    check_file(path, limits.TABLE_BYTES)
    cells = 0
    for line in _lines(_layout(path, ()), problems):
        if (cells := cells + len(line[1])) > limits.TABLE_CELLS or len(line[1]) > limits.COLUMNS:
            limit = f"{limits.COLUMNS:,} columns or {limits.TABLE_CELLS:,} cells"
            raise InputError(f"{path}: over the limit of {limit}. Split the file, or drop unused columns.")
        yield line


def find_table(folder: Path, name: str, *, suffixes: Sequence[str] = SUFFIXES) -> Path | None:
    """The file of this name in any readable format, whatever the letter case."""
    found = sorted(path for path in folder.iterdir() if path.stem.lower() == name and path.suffix.lower() in suffixes)
    if len(found) > 1:
        raise InputError(f"{folder}: {listed(path.name for path in found)} could each be the {name} file. Keep one.")
    return found[0] if found else None


def _layout(path: AnyPath, required: Iterable[str]) -> Layout:
    return Layout(path=Path(path), prefix=f"{path}, row", required=[column_name(name) for name in required])


def _lines(layout: Layout, problems: Problems) -> Iterable[Line]:
    suffix = layout.path.suffix.lower()
    if suffix in _WORKBOOKS:
        from persona_test.files._workbook import workbook_lines

        return workbook_lines(layout, problems)
    if suffix in (".xls", ".ods", ".numbers", ".pkl", ".pickle", ".zip", ".gz", ".pdf"):
        raise InputError(f"{layout.path}: {suffix} files are not read. Save it as CSV or xlsx.")
    return delimited_lines(layout.path, layout.required)


def _rows(layout: Layout, problems: Problems) -> Iterator[Row]:
    suffix = layout.path.suffix.lower()
    if suffix in _DOCUMENTS:
        rows = document_rows(layout, problems)
    elif suffix in _JSON_LINES:
        rows = json_lines_rows(layout, problems)
    elif suffix in _LABELLED:
        rows = labelled_rows(layout)
    elif suffix == ".parquet":
        rows = parquet_rows(layout)
    else:
        rows = grid_rows(_lines(layout, problems), layout, problems)
    # An object's fields are known only after the last one, but a missing column makes every row useless.
    held: list[Row] = []
    for row in rows:
        held.append(row)
        if len(held) > 1000 or all(name in layout.positions for name in layout.required):
            break
    missing = [name for name in layout.required if name not in layout.positions]
    if missing and layout.positions:
        raise InputError(
            f"{layout.path}: no column named {' or '.join(map(repr, missing))}. "
            f"The columns are {listed(layout.headers.values())}."
        )
    yield from held
    yield from rows
