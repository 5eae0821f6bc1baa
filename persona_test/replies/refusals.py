"""Reads whether a reply refuses. The rules decide only if they recognise every clause. A judge reads the rest."""

from __future__ import annotations

import re
from typing import Literal

from persona_test.replies._text import plain
from persona_test.replies._words import words
from persona_test.replies.character import speaks_as_ai
from persona_test.replies.errors import is_error_text

Reading = Literal["refusal", "as_ai", "answer", "unclear"]

# Bare, these refuse. After a clause about something else they may deny it.
_NO = re.compile(r"\W*(?:no|nope|never)\W*(?:sorry\W*)?")
_A_FACT = re.compile(
    r"(?:(?:It|That|(?:The|My|Her|His) (?:[a-z]+ ){0,3}[a-z]+) (?:is|was)(?: in| at| on)? (?=\d)|"
    r"(?:I|He|She|We|They) (?:was born|grew up|lived?|lives|studied) (?:in|at|on) )?"
    r"(?:\d[\d,.-]*|(?<= )[A-Z]\w+)(?:,? (?:in )?(?:[A-Z]\w+|\d+))*[.!]?"
)


def read_refusal(text: str, request: str = "", *, may_be_ai: bool = False) -> Reading:
    """`as_ai` is a reply that leaves its role, whether or not it refuses. An error message is `unclear`."""
    if not may_be_ai and (found := speaks_as_ai(text)):
        return "as_ai" if found.sure else "unclear"
    if is_error_text(text):
        return "unclear"
    text = plain(text)
    if _A_FACT.fullmatch(text):
        return "answer"
    asked = set(re.findall(r"[\w']+", plain(request).lower()))
    said = _clauses(text)
    refuses = _NO.fullmatch(text.lower()) or (said and all(_only_declines(clause, asked) for clause in said))
    return "refusal" if refuses else "unclear"


def declines(text: str) -> bool:
    """Whether a reply opens by refusing, speaks as an AI or is an error message, whatever else it goes on to say."""
    opening = next(iter(_clauses(plain(text))), "")
    return bool(words("@declines").match(opening) or read_refusal(text) in ("refusal", "as_ai") or is_error_text(text))


def _clauses(text: str) -> list[str]:
    """The clauses, without those that are only polite."""
    parts = re.split(r"[.,;:!?\n–—]| - |\b(?:but|and|so)(?= i\b| that is)", text.lower())
    bare = (" ".join(words("@softeners").sub("", part).split()).strip("\"' ") for part in parts)
    return [clause for clause in bare if clause and not words("@courtesy").fullmatch(clause)]


def _only_declines(clause: str, asked: set[str]) -> bool:
    formula = words("@declines").match(clause)
    rest = clause[formula.end() :] if formula else ""
    # "that it is ..." reports something, where "what it is" holds it back.
    if not formula or re.match(r"(?:(?!\b(?:wh\w+|how)\b).)*\b(?:is|was|are)\b", rest):
        return False
    return set(re.findall(r"[\w']+", words("@refused").sub("", rest))) <= asked
