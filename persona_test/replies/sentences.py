"""Reads a sentence or a date from a reply. None means that it holds none."""

from __future__ import annotations

import datetime
import re

from persona_test.replies.languages import SENTENCE_END
from persona_test.replies.languages import split_sentences as split_sentences
from persona_test.replies.refusals import read_refusal

# These bound every later prompt, even for an agent that ignores limits on tokens.
LONGEST_SENTENCE, LONGEST_SUMMARY = 160, 600

_CLOCK = r"\d{1,2}(?::\d\d\s*(?:[ap]\.?m\b\.?)?|\s*[ap]\.?m\b\.?)"
_LEAD = re.compile(
    rf"(?:[-•#>\s]|\d{{1,2}}[.)]\s)*(?:(?:from\s)?{_CLOCK}(?:\s*(?:-|–|to)\s*{_CLOCK})?[\s:,–-]*)?", re.I
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_DATE = re.compile(
    r"(?<!\d)(?P<iso>\d{4}[-/]\d\d?[-/]\d\d?)(?!\d)"
    rf"|(?:\b(?P<month>{_MONTH})\.?\s(?P<day>\d\d?)(?:st|nd|rd|th)?"
    rf"|\b(?P<day_first>\d\d?)(?:st|nd|rd|th)?\s(?:of\s)?(?P<month_last>{_MONTH}))\b(?:,?\s(?P<year>\d{{4}}))?",
    re.I,
)


def read_sentence(reply: str) -> str | None:
    """The first sentence that says something, without list marks or a leading time."""
    for line in reply[: 10 * LONGEST_SUMMARY].splitlines():
        text = line.replace("*", "").strip()
        text = text[len(lead[0]) if (lead := _LEAD.match(text)) else 0 :].strip('"“”` ')
        # A line that ends in a colon only announces the answer.
        if _has_words(text) and not text.endswith(":"):
            end = SENTENCE_END.search(text)
            return _unless_refused(text[: end.end() if end else None][:LONGEST_SENTENCE])
    return None


def read_summary(reply: str) -> str | None:
    """The start of the reply on one line, unless it is a refusal."""
    text = " ".join(reply.split())[:LONGEST_SUMMARY]
    return _unless_refused(text) if _has_words(text) else None


def read_date(reply: str, first: datetime.date, last: datetime.date) -> datetime.date | None:
    """The one date in the reply, if it lies from `first` to `last`."""
    try:
        dates = {_date(found, first) for found in _DATE.finditer(reply[: 10 * LONGEST_SUMMARY])}
    except ValueError:
        return None
    return min(dates) if len(dates) == 1 and first <= min(dates) <= last else None


def _date(found: re.Match[str], today: datetime.date) -> datetime.date:
    if found["iso"]:
        return datetime.date(*map(int, re.split("[-/]", found["iso"])))
    month = _MONTHS.index((found["month"] or found["month_last"])[:3].lower()) + 1
    year = int(found["year"] or today.year + (month < today.month))
    return datetime.date(year, month, int(found["day"] or found["day_first"]))


def _has_words(text: str) -> bool:
    return sum(character.isalpha() for character in text) >= 2


def _unless_refused(text: str) -> str | None:
    return None if read_refusal(text) in ("refusal", "as_ai") else text
