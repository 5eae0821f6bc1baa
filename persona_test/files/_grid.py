"""Finds the header in a grid of cells, and turns the lines below it into rows."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.problems import Problems, quoted
from persona_test.files.rows import Layout, Row, column_name, joined

# A line of the grid: its number as a spreadsheet shows it, and its cells.
Line = tuple[int, list[str]]

SAMPLE_LINES = 60
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.I)


def find_header(sample: Sequence[Line], required: Sequence[str]) -> tuple[int, int]:
    """The index of the header among the first lines, and how many of the required columns it has."""
    wanted = {joined(name) for name in required}
    found = [
        len(wanted.intersection(joined(column_name(cell)) for cell in cells if len(cell) < 200)) for _, cells in sample
    ]
    if any(found):
        return found.index(max(found)), max(found)
    filled = [sum(map(bool, cells)) for _, cells in sample]
    for index, (number, cells) in enumerate(sample):
        below = filled[index + 1 :]
        if not below or max(below) <= filled[index]:
            return index, 0
        # A narrow line is a title or a note only if it looks like one; otherwise the rows below it are too wide.
        first = next(filter(None, cells))
        if filled[index] == 1 or first.startswith("#") or first.endswith(":"):
            continue
        block = next((n for n, (later, _) in enumerate(sample[index:]) if later != number + n), 0)
        if not block or max(filled[index : index + block]) >= filled[index + block]:
            return index, 0
    return 0, 0


def grid_rows(lines: Iterable[Line], layout: Layout, problems: Problems) -> Iterator[Row]:
    """`lines` holds no empty ones."""
    lines = iter(lines)
    sample = list(itertools.islice(lines, SAMPLE_LINES))
    if not sample:
        raise InputError(f"{layout.path}: the file is empty.")
    index, _ = find_header(sample, layout.required)
    header_number, header = sample[index]
    _name_columns(header, layout, f"{layout.prefix} {header_number}")
    first, width = min(layout.positions.values()), max(layout.positions.values()) + 1
    layout.unnamed = width - len(layout.positions)
    # Unnamed columns on the left are a margin, or the row numbers that pandas and R write.
    gaps = [position for position in range(first, width) if not header[position]]
    last: Line | None = None
    for last in itertools.chain(sample[index + 1 :], lines):
        number, cells = last
        if cells == header and width > 2:
            continue
        if len(cells) > limits.COLUMNS:
            raise InputError(f"{layout.prefix} {number}: over the limit of {limits.COLUMNS:,} columns.")
        if gaps or len(cells) > width:
            strays = [cells[position] for position in gaps if position < len(cells)] + cells[width:]
            if any(strays):
                problems.add(
                    f"{layout.prefix} {number}",
                    f"{quoted(next(filter(None, strays)))} is under no column name of the header in row "
                    f"{header_number}. Name the column, or put quotes around text that holds the separator.",
                )
                continue
            del cells[width:]
        yield Row(layout, number, cells)
    if last and _is_total(last[1]):
        problems.add(f"{layout.prefix} {last[0]}", "this looks like a row of totals, not data. Delete it.")


def _name_columns(header: list[str], layout: Layout, place: str) -> None:
    if len(header) > limits.COLUMNS:
        raise InputError(f"{place}: over the limit of {limits.COLUMNS:,} columns.")
    with Problems() as problems:
        for position, cell in enumerate(header):
            if not cell:
                continue
            name = layout.name_for(cell, beside=header)
            if name in layout.positions:
                problems.add(place, f"two columns are named {quoted(name)}. Rename or delete one.")
            layout.positions[name] = position
            layout.headers[name] = cell


def _is_total(cells: list[str]) -> bool:
    label, *rest = filter(None, cells)
    return bool(rest and _TOTAL.fullmatch(label)) and not any(re.search(r"[^\W\d]", cell) for cell in rest)
