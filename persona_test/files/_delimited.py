"""CSV and TSV, with whichever separator the file uses."""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files._grid import SAMPLE_LINES, Line, find_header
from persona_test.files.text import read_lines

# A spreadsheet runs a cell that starts like this as a formula. An apostrophe before it keeps it text.
FORMULA = re.compile(r"'*[=+\-@]")

_SAMPLE_CHARACTERS = 200_000


def delimited_lines(path: Path, required: Sequence[str]) -> Iterator[Line]:
    lines = read_lines(path)
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            break
    if sample and (hint := re.fullmatch(r'"?sep=([^\w"\n])"? *\n?', sample[0], re.I)):
        separator, sample = hint[1], sample[1:]
    else:
        candidates = "\t,;|" if path.suffix.lower() in (".tsv", ".tab") else ",;\t|"
        separator = max(candidates, key=lambda candidate: _fit(sample, candidate, path, required))
    return _split(itertools.chain(sample, lines), separator, path)


def _fit(text: list[str], separator: str, path: Path, required: Sequence[str]) -> tuple[int, bool, float, int]:
    """Larger is better: the required columns found, then a header that splits, then rows as wide as the header."""
    sample: list[Line] = []
    try:
        for line in itertools.islice(_split(text, separator, path), SAMPLE_LINES):
            sample.append(line)
    except InputError:
        pass  # The sample can end inside a quoted cell.
    if not sample:
        return 0, False, 0, 0
    index, found = find_header(sample, required)
    width = len(sample[index][1])
    widths = Counter(len(cells) for _, cells in sample[index:])
    return found, width > 1, widths[width] / len(sample), width


def _split(text: Iterable[str], separator: str, path: Path) -> Iterator[Line]:
    record: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        for line in text:
            size = size + len(line) if record else len(line)
            if size > limits.ROW_CHARACTERS:
                raise InputError(
                    f"{path}, row {number}: over the limit of {limits.ROW_CHARACTERS:,} characters in a row. "
                    "Check for an unclosed quote."
                )
            record.append(line)
            yield line

    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    source = feed()
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    for number in range(1, limits.STREAM_ROWS + 2):
        record.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = _split_again(record.copy(), source, separator, f"{path}, row {number}")
        # One cell past the limit is enough to refuse the row.
        cells = [cell.strip() for cell in cells[: limits.COLUMNS + 1]]
        if len(record) > 1 or "'" in record[0]:
            cells = [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in cells]
        if any(cells):
            yield number, cells
    raise InputError(f"{path}: over the limit of {limits.STREAM_ROWS:,} rows.")


def _split_again(record: list[str], rest: Iterator[str], separator: str, place: str) -> list[str]:
    """A row with padding after a closing quote, or with a cell like `"Yes" she said`.

    The csv module's own lenient mode drops those quotes, and lets an open one swallow the rows that follow.
    """
    padding = re.compile(rf'(?<=")[^\S\n{re.escape(separator)}]++(?={re.escape(separator)}|$)')
    unpadded = (padding.sub("", line) for line in itertools.chain(record, rest))
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)
    with contextlib.suppress(csv.Error):
        return next(reader)
    cells = next(csv.reader(record, delimiter=separator, skipinitialspace=True, quoting=csv.QUOTE_NONE))
    opened = [cell.rstrip() for cell in cells if cell.startswith('"')]
    if reader.line_num > 1 or any(cell.count('"') % 2 or cell.endswith('"') for cell in opened):
        raise InputError(f'{place}: a cell opens a quote and does not close it. Inside quotes, write a quote as "".')
    return cells
