"""Finds where a reply names an option, by its letter or its text. `choices` decides whether it is chosen."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from persona_test.replies._text import plain
from persona_test.replies._words import SPACED
from persona_test.replies.ordering import labels

_NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_SAME_VOTE = ({"yes", "yea", "aye"}, {"no", "nay"})
_LABELLED_POINT = re.compile(r"(-?\d+) ?[-–—:=.)(] ?([^\W\d].*?)\)?|([^\W\d].*?) \((-?\d+)\)")
_LETTER = re.compile(
    rf"(?<!{SPACED})(?<!\w['.&-])(?:(?![AIEOY] (?!(?:is|or|and|because|since|it is|seems|suits|please)\b)[\"']?\w)"
    rf"[A-Z]{{1,2}}|(?<=ption )[A-Z]|(?:^|(?<=[(\n])|(?<=: ))[a-z](?=[.)\n]|$))(?!{SPACED}|['&-]\w|[+#]|\.\w\.)"
)
_BESIDE = re.compile(r"""[ .:,()\[\]"'–—-]{1,5}(?:(?:the|an?|by) )?""")


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    # None where a letter stands beside the text of another option.
    option: str | None
    by_letter: bool = False
    by_text: bool = False


def find_mentions(text: str, options: Sequence[str]) -> list[Mention]:
    """In the order of the text. A letter and the option's text beside it are one mention."""
    spellings = _spellings(options)
    # Longest first: "strongly agree" is no mention of "agree".
    pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"
    whole = rf"(?<!{SPACED})(?<!{SPACED}['-])(?<!\d[.,])(?!(?<=-)\d)(?:{pattern})(?!['-]?{SPACED}|[.,]\d|[+#])"
    # In "I vote for B", the word is no option, even where "For" is one.
    whole += r"""(?!(?<=\bfor) (?:option )?["'(]?(?-i:[B-H]\b|A\b(?! [a-z])))"""
    found = [Mention(*at.span(), spellings.get(at[0].lower()), by_text=True) for at in re.finditer(whole, text, re.I)]
    by_label = dict(zip(labels(len(options)), options, strict=True))
    # A lone letter that is also an option's text, such as a grade, could be either, and so counts as both.
    inside = {index for each in found if each.end - each.start > 1 for index in range(each.start, each.end)}
    for at in _LETTER.finditer(text):
        if at[0].upper() in by_label and at.start() not in inside:
            found.append(Mention(*at.span(), by_label[at[0].upper()], by_letter=True))
    merged: list[Mention] = []
    for each in sorted(found, key=lambda mention: mention.start):
        if merged and _belong_together(text, merged[-1], each):
            last = merged.pop()
            option = each.option if each.option == last.option else None
            merged.append(Mention(last.start, each.end, option, by_letter=True, by_text=True))
        else:
            merged.append(each)
    return merged


def _belong_together(text: str, first: Mention, second: Mention) -> bool:
    gap = text[first.end : second.start]
    if first.start == second.start:
        return True
    if not _BESIDE.fullmatch(gap):
        return False
    return first.option == second.option or (not first.by_text and not second.by_letter) or gap.endswith("(")


def _spellings(options: Sequence[str]) -> dict[str, str | None]:
    """The option that each way to write one stands for, or None where it fits two."""
    own: dict[str, str | None] = {}
    short: dict[str, str | None] = {}
    for option in options:
        text = " ".join(plain(option).lower().split()).strip(" .!\"'")
        own[text] = None if text in own else option
        forms = {re.sub(r"^(?:an?|the) ", "", text), *next((words for words in _SAME_VOTE if text in words), ())}
        if point := _LABELLED_POINT.fullmatch(text):
            forms |= set(filter(None, point.groups()))
        if text.startswith("do not "):
            forms |= {text.removeprefix("do "), text.replace("do not", "not to", 1)}
        for form in forms | {_NUMBERS[int(form)] for form in forms if re.fullmatch("[0-9]|10", form)}:
            short[form] = None if form in short else option
    return {spelling: option for spelling, option in (short | own).items() if spelling}
