"""Dates in the spellings that people and spreadsheets use."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable

from persona_test.core.errors import InputError
from persona_test.files.problems import quoted
from persona_test.files.text import fold

# Not the calendar module's names, which follow the locale.
MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, 4, None)}

_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME = re.compile(
    r"(?:t|,? (?:at )?)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)? ?(?:z|utc|gmt)?(?:[+-]\d\d:?\d*)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)[日.]?|(\d{4})(\d\d)(\d\d)", re.A)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.A)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAMED = [
    re.compile(rf"{_DAY}\.?[-/ ]?(?:of )?(?P<month>[a-z]+)\.?,?[-/ ]?(?P<year>\d{{4}}|\d\d)", re.A),
    re.compile(rf"(?P<month>[a-z]+)\.?[-/ ]{_DAY}(?:, ?|[-/ ])(?P<year>\d{{4}}|\d\d)", re.A),
    re.compile(rf"(?P<year>\d{{4}})[-/ ](?P<month>[a-z]+)\.?[-/ ]{_DAY}", re.A),
]
# A spreadsheet counts days from here. Five digits reach from 1927 to 2173.
_SERIAL = re.compile(r"([1-9]\d{4})(?:[.,]\d+)?", re.A)
_SERIAL_ZERO = datetime.date(1899, 12, 30)


def parse_date(text: str, *, day_first: bool | None = None) -> datetime.date:
    """The day as written: a time and its zone are dropped. `01/02/2024` needs `day_first`."""
    bare = _bare(text)
    try:
        if match := _YEAR_FIRST.fullmatch(bare):
            year, month, day = map(int, filter(None, match.groups()))
            return datetime.date(year, month, day)
        if match := _YEAR_LAST.fullmatch(bare):
            day, month = int(match[1]), int(match[3])
            order = _order(match)
            if order is None and day != month:
                # With points, as in 01.02.2024, the day is first by custom.
                order = True if day_first is None and match[2] == "." else day_first
                if order is None:
                    raise InputError(
                        f"{quoted(text)} is ambiguous: the day or the month could be first. Write it as YYYY-MM-DD."
                    )
            return datetime.date(_year(match[4]), *((month, day) if order else (day, month)))
        for pattern in _NAMED:
            if (match := pattern.fullmatch(bare)) and match["month"] in _MONTH_NUMBERS:
                return datetime.date(_year(match["year"]), _MONTH_NUMBERS[match["month"]], int(match["day"]))
        if match := _SERIAL.fullmatch(bare):
            return _SERIAL_ZERO + datetime.timedelta(days=int(match[1]))
    except ValueError:
        raise InputError(f"{quoted(text)} is not a day of the calendar.") from None
    raise InputError(f"{quoted(text)} is not a date. Write it as YYYY-MM-DD.")


def day_first_in(texts: Iterable[str]) -> bool | None:
    """The order that the clear dates among these agree on."""
    orders = {_order(match) for text in texts if (match := _YEAR_LAST.fullmatch(_bare(text)))} - {None}
    return orders.pop() if len(orders) == 1 else None


def _bare(text: str) -> str:
    return _TIME.sub("", _WEEKDAY.sub("", fold(text[:100])))


def _order(match: re.Match[str]) -> bool | None:
    first, second = int(match[1]) > 12, int(match[3]) > 12
    return None if first == second else first


def _year(digits: str) -> int:
    # Two digits as POSIX reads them.
    return int(digits) + (0 if len(digits) == 4 else 1900 if int(digits) >= 69 else 2000)
