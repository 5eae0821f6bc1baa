"""Numbers, dates, yes-or-no values and lists, as people write them. What could mean two things is refused."""

from __future__ import annotations

import datetime
import json
import math
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from persona_test.core.errors import InputError
from persona_test.files.dates import day_first_in, parse_date
from persona_test.files.problems import Problems, quoted
from persona_test.files.rows import Row
from persona_test.files.text import fold

__all__ = ["is_missing", "parse_date", "parse_dates", "parse_flag", "parse_list", "parse_number", "parse_numbers"]

DecimalMark = Literal[".", ","]

_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "1.0", "on", "x"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "0", "0.0", "off"), False)
_MISSING = frozenset(
    ("", ".", "NA", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "-nan", "NaT", "NULL", "null", "\\N")
) | {"#N/A", "#NA", "#N/A N/A", "#NV", "#N/D", "#NULL!", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?", "#ERROR!"}
_NUMBERS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(r"[+-]?(?:(?:\d++|[1-9]\d{0,2}(?:[, ']\d{3})++)(?:\.\d*+)?|\.\d++)(?:e[+-]?\d{1,3})?", re.A),
    ",": re.compile(r"[+-]?(?:(?:\d++|[1-9]\d{0,2}(?:[. ']\d{3})++)(?:,\d++)?|,\d++)(?:e[+-]?\d{1,3})?", re.A),
}
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-f]{2}|\\U[0-9a-f]{8}|\\.")
_LIST_ITEM = re.compile(r"""\s*+(?:"((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|([^,"'\[{][^,]*+))\s*+(?:,|\Z)""", re.S)


def is_missing(text: str) -> bool:
    """Whether it is what R, pandas, SQL, Stata or a spreadsheet writes for no value. `None` and `Nan` are words."""
    return text in _MISSING


def parse_number(text: str, *, decimal: DecimalMark | None = None) -> float:
    """`1,5` is 1.5 and `50%` is 0.5. `1,234` needs `decimal`; without it, `1.234` has a decimal point."""
    readings = _readings(text)
    if not readings:
        raise InputError(f"{quoted(text)} is not a number.")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if decimal is None and "," in fold(text):
        options = " or ".join(f"{number:.15g}" for number in readings.values())
        raise InputError(f"{quoted(text)} could be {options}. Write it in one of those ways.")
    return readings[decimal or "."]


def parse_numbers(
    rows: Sequence[Row], column: str, problems: Problems, *, missing: Collection[str] = ()
) -> list[float | None]:
    """A column, whose clear values settle the decimal mark of the others. Empty, `missing` and bad cells are None."""
    texts = [row.get(column, "") for row in rows]
    skipped = {"", *map(fold, missing)}
    distinct = {text for text in set(texts) if fold(text) not in skipped}
    marks = {next(iter(readings)) for readings in map(_readings, distinct) if len(readings) == 1}
    decimal = marks.pop() if len(marks) == 1 else None
    numbers: dict[str, float] = {}
    for row, text in zip(rows, texts, strict=True):
        if text in distinct and text not in numbers:
            with problems.catch(f"{row.place}, {column}"):
                numbers[text] = parse_number(text, decimal=decimal)
    return [numbers.get(text) for text in texts]


def parse_dates(rows: Sequence[Row], column: str, problems: Problems) -> list[datetime.date | None]:
    """A column, whose clear dates settle whether the day or the month is first. Empty and bad cells are None."""
    texts = [row.get(column, "") for row in rows]
    day_first = day_first_in(set(texts))
    dates: dict[str, datetime.date] = {}
    for row, text in zip(rows, texts, strict=True):
        if not is_missing(text) and text not in dates:
            with problems.catch(f"{row.place}, {column}"):
                dates[text] = parse_date(text, day_first=day_first)
    return [dates.get(text) for text in texts]


def parse_flag(text: str) -> bool:
    if (flag := _FLAGS.get(fold(text).removesuffix("."))) is None:
        raise InputError(f"{quoted(text)} is neither yes nor no.")
    return flag


def parse_list(text: str) -> list[str]:
    """A cell that holds `["a", "b"]`, `['a', 'b']`, `[a, b]`, `a | b`, `a; b` or one item a line."""
    text = text.strip()
    if text.startswith('["') and "\\u" not in text:
        try:
            return [item.strip() for item in json.loads(text)]
        except (ValueError, AttributeError, RecursionError):
            pass  # Not plain JSON of texts, so it is read item by item.
    if text.startswith("[") and text.endswith("]") and (items := _bracketed(text[1:-1].strip())) is not None:
        return items
    if text.startswith(("[[", "[{")):
        raise InputError(f"{quoted(text)} is not a flat list of texts. In YAML, quote an item that holds ': '.")
    separator = next((mark for mark in "\n|;" if mark in text), "|")
    return _filled(text.split(separator))


def _bracketed(inside: str) -> list[str] | None:
    items, position = [], 0
    while position < len(inside):
        match = _LIST_ITEM.match(inside, position)
        if not match or "]" in (match[3] or ""):
            if inside[position:].lstrip().startswith(("[", "{")):
                raise InputError(f"{quoted(inside)} is not a flat list of texts. In YAML, quote an item with ': '.")
            return None
        items.append(match[3] or _ESCAPE.sub(_unescaped, match[1] or match[2] or ""))
        position = match.end()
    return [item.strip() for item in items]


def _unescaped(match: re.Match[str]) -> str:
    escape = match[0]
    try:
        if escape[1] in "xU":
            return chr(int(escape[2:], 16)).encode(errors="replace").decode()
        return json.loads(f'"{escape}"').encode(errors="replace").decode()
    except (ValueError, OverflowError):
        return "'" if escape == "\\'" else escape


def _filled(items: Iterable[str]) -> list[str]:
    return [item.strip() for item in items if item.strip()]


def _readings(text: str) -> dict[DecimalMark, float]:
    """The value under each decimal mark that fits."""
    text = fold(text).replace("\u2212", "-").replace("\u2013", "-")
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").strip()
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    readings = {}
    for mark, pattern in _NUMBERS.items():
        if pattern.fullmatch(text):
            digits = re.sub(r"[, ']", "", text) if mark == "." else re.sub(r"[. ']", "", text).replace(",", ".")
            if math.isfinite(number := float(digits) / scale):
                readings[mark] = number
    return readings
