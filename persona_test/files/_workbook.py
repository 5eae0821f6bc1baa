"""Excel workbooks, with each cell as the text that its author saw."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.cell import get_column_letter, range_boundaries

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files._grid import SAMPLE_LINES, Line, find_header
from persona_test.files.problems import Problems, listed
from persona_test.files.rows import Layout
from persona_test.files.text import clean

_MERGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^<>]*t="str")[^<>]*><f\b[^<>]*(?:/>|>[^<>]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_NUMBER_FORMAT = re.compile(r"(?P<money>[$€£¥]?)(?P<groups>#,##)?(?P<zeros>0+)(?:\.(?P<decimals>0+))?(?P<percent>%?)")
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_SHEET_ROWS = 1_048_576


def workbook_lines(layout: Layout, problems: Problems) -> list[Line]:
    path = layout.path
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive, warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it drops, and none of them holds a value.
            warnings.simplefilter("ignore")
            _check_archive(archive, path)
            with contextlib.closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                sheet = _choose_sheet(book, layout)
                if len(book.worksheets) > 1:
                    layout.prefix = f"{path}, sheet {sheet.title!r}, row"
                # Read-only mode shows neither merged ranges nor formulas that were never calculated.
                xml = archive.read(sheet._worksheet_path)
                for cell in _FORMULA_WITHOUT_VALUE.findall(xml):
                    problems.add(
                        f"{path}, cell {cell.decode()}",
                        "the formula has no saved value. Open and save the workbook, or store the cell as text.",
                    )
                lines = list(_lines(sheet, path, problems))
                _fill_merged(lines, _MERGE.findall(xml), path)
                return lines
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file.
        reason = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"{path}: not a readable workbook ({reason}). Save it as xlsx, without a password.") from None


def _check_archive(archive: zipfile.ZipFile, path: Path) -> None:
    # zipfile never unpacks more than the size that a member declares.
    if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_WORKBOOK_BYTES:
        limit = limits.UNPACKED_WORKBOOK_BYTES // limits.MEGABYTE
        raise InputError(f"{path}: the workbook unpacks to over the limit of {limit} MB. Save the sheet as CSV.")
    elements = 0
    for member in archive.infolist():
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("unusual compression")
        with archive.open(member) as part:
            previous = b""
            while chunk := part.read(1 << 20):
                if b"<!DOCTYPE" in (previous + chunk).replace(b"\0", b"") and "/media/" not in member.filename:
                    raise InputError(f"{path}: the workbook declares XML entities, which are not allowed.")
                elements += chunk.count(b"<") - chunk.count(b"</")
                previous = chunk[-32:]
        if elements > limits.DOCUMENT_VALUES:
            raise InputError(f"{path}: over the limit of {limits.DOCUMENT_VALUES:,} XML elements. Save it as CSV.")


def _choose_sheet(book: Any, layout: Layout) -> Any:
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"] or book.worksheets
    if len(sheets) == 1:
        return sheets[0]
    samples = [list(itertools.islice(_lines(sheet, layout.path, Problems()), SAMPLE_LINES)) for sheet in sheets]
    found = [find_header(sample, layout.required)[1] for sample in samples]
    # A sheet of notes has one column.
    fits = [(count, any(sum(map(bool, cells)) > 1 for _, cells in sample), bool(sample))
            for count, sample in zip(found, samples, strict=True)]  # fmt: skip
    best = [sheet for sheet, fit in zip(sheets, fits, strict=True) if fit == max(fits)]
    named = [sheet for sheet in best if sheet.title.strip().lower() in (layout.path.stem.lower(), "data")]
    if len(best) > 1 and not named and max(fits)[2]:
        raise InputError(
            f"{layout.path}: the sheets {listed(sheet.title for sheet in best)} could each be the table. "
            f"Name the right one {layout.path.stem!r}."
        )
    return (named or best)[0]


def _lines(sheet: Any, path: Path, problems: Problems) -> Iterator[Line]:
    # Some writers declare a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    size = characters = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        size += len(row)
        if size > limits.TABLE_CELLS or number > _SHEET_ROWS:
            raise InputError(f"{path}: over the limit of {limits.TABLE_CELLS:,} cells or {_SHEET_ROWS:,} rows.")
        # A workbook stores a text once, however many cells show it.
        characters += sum(len(cell.value) for cell in row if isinstance(cell.value, str))
        if characters > limits.TABLE_BYTES:
            raise InputError(f"{path}: over the limit of {limits.TABLE_BYTES:,} characters.")
        cells = ["" if cell.value is None else _shown(cell) for cell in row]
        if not any(cells):
            continue
        for column, cell in enumerate(row, 1):
            if cell.data_type == "e" and cell.value != "#N/A":
                problems.add(
                    f"{path}, cell {get_column_letter(column)}{number}", f"it holds the error {cell.value}. Fix it."
                )
        yield number, cells


def _fill_merged(lines: list[Line], ranges: list[bytes], path: Path) -> None:
    """A cell merged downward shows its value beside each of those rows."""
    by_number = dict(lines)
    budget = limits.TABLE_ROWS
    for reference in ranges:
        column, top, _, bottom = (bound or 0 for bound in range_boundaries(reference.decode()))
        if (budget := budget - max(bottom - top, 0) * column) < 0:
            raise InputError(f"{path}: over the limit of {limits.TABLE_ROWS:,} merged cells. Unmerge them.")
        value = by_number.get(top, [])[column - 1 : column]
        for number in range(top + 1, bottom + 1):
            if value and (cells := by_number.get(number)):
                cells += [""] * (column - len(cells))
                cells[column - 1] = value[0]


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return clean(_ESCAPE.sub(lambda match: chr(int(match[1], 16)), value))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        return _shown_number(value, cell.number_format)
    return str(value)


def _shown_number(value: float, number_format: str) -> str:
    """`7` under the format `000` is `007`, and `1.5` under `0.00` is `1.50`. A format never costs a digit."""
    style = _NUMBER_FORMAT.fullmatch(re.sub(r'["\\]', "", number_format.partition(";")[0]))
    if style and style["percent"]:
        value *= 100
    # Excel itself keeps 15 digits, so this removes only binary noise.
    plain = str(value) if isinstance(value, int) else f"{value:.15g}"
    if not style:
        return plain
    decimals = len(style["decimals"] or "")
    width = len(style["zeros"]) + (decimals + 1 if decimals else 0)
    padded = f"{value:0{width}.{decimals}f}"
    return style["money"] + (padded if float(padded) == float(plain) else plain) + style["percent"]
