"""Reading what a judge wrote. Nothing is clamped or guessed: a doubtful reply is unreadable."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from persona_test.judges._rubric import Rubric, is_number

Pairs = list[tuple[str, object]]

_NUMBER = r"[-+]?(?:\d{1,20}(?:\.\d+)?|\.\d+)"
_BARE_SCORE = re.compile(rf"(?:(?:score|rating)[\s*]*[:=][\s*]*)?({_NUMBER})(?:\s*(?:/|out of)\s*({_NUMBER}))?", re.I)
_LEAD_IN = re.compile(r"\A(?:answer|choice)[\s*]*:", re.I)
_FENCE = re.compile(r"\A```[a-zA-Z]*|```\Z")
_ESCAPE = re.compile(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\')
_OPENING = re.compile(r'\{\s*"')


class Unreadable(Exception):
    """The message says what is wrong, in words that the judge is shown when it is asked again."""


def read_score(reply: str, rubric: Rubric) -> tuple[float, str]:
    """The value and the reason."""
    if bare := _BARE_SCORE.fullmatch(_bare(reply)):
        if bare[2] and float(bare[2]) != rubric.high:
            raise Unreadable(f"the scale ends at {rubric.high:g}")
        value, reason = bare[1], ""
    else:
        value, reason = _field(reply, "score")
    if isinstance(value, str) and re.fullmatch(_NUMBER, value.strip()):
        value = float(value)
    if not (isinstance(value, int | float) and is_number(value) and rubric.low <= value <= rubric.high):
        raise Unreadable(f"the score must be a number from {rubric.low:g} to {rubric.high:g}")
    return float(value), reason or "The judge gave no reason."


def read_pick(reply: str, letters: Sequence[str], options: Sequence[str]) -> int:
    """The position of the chosen option."""
    choice = _field(reply, "choice")[0] if "{" in reply else reply
    if isinstance(choice, str):
        said = _bare(_LEAD_IN.sub("", _bare(choice))).casefold()
        for forms in (letters, [f"{a}. {b}" for a, b in zip(letters, options, strict=True)], options):
            found = [index for index, form in enumerate(forms) if _bare(form).casefold() == said]
            if len(found) == 1:
                return found[0]
    raise Unreadable(f"the choice must be one of {', '.join(letters)}")


def _bare(text: str) -> str:
    return _FENCE.sub("", text.strip()).strip(" \t\r\n*`\"'()").removesuffix(".").strip("*")


def _field(reply: str, name: str) -> tuple[object, str]:
    found = [
        (value, next((text for key, text in pairs if key.casefold() == "reason" and isinstance(text, str)), ""))
        for pairs in _objects(reply)
        for key, value in pairs
        if key.casefold() == name
    ]
    if not found:
        raise Unreadable(f'it holds no complete JSON object with a "{name}"')
    # A judge may repeat an object that the text under judgment planted, so neither the first nor the last can win.
    if len({repr(value) for value, _ in found}) > 1:
        raise Unreadable(f"it gives more than one {name}")
    return found[-1]


def _objects(reply: str) -> Iterator[Pairs]:
    """The outermost JSON objects, with their repeated keys."""
    # Models write backslashes that JSON does not allow, as in "\d".
    text = _ESCAPE.sub(lambda found: found[1] or "\\\\", reply)
    decoder = json.JSONDecoder(object_pairs_hook=list, strict=False)
    position = 0
    while opening := _OPENING.search(text, position):
        try:
            pairs, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            # What lies inside a broken object may be a quotation from the text.
            raise Unreadable("its JSON is broken or incomplete") from None
        yield pairs
