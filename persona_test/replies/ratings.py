"""Parses a judge's reply as a score or a choice. Nothing is clamped or guessed: an ambiguous reply is unreadable."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

Pairs = list[tuple[str, object]]

_NUMBER = r"[-+]?(?:\d{1,20}(?:\.\d+)?|\.\d+)"
_OUT_OF = r"\s*(?:/|out\s+of)\s*"
_BARE_SCORE = re.compile(rf"(?:(?:score|rating)[\s*]*[:=][\s*]*)?({_NUMBER})(?:{_OUT_OF}({_NUMBER}))?", re.I)
_FRACTION = re.compile(rf"(?<![\d.])({_NUMBER}){_OUT_OF}({_NUMBER})", re.I)
_TOP_KEYS = frozenset({"max", "maximum", "max_score", "out_of", "scale"})
# The ways in which a judge gives its own verdict in prose, beside an object that it may only be quoting.
_SCORE_IN_PROSE = re.compile(
    rf"\b(?:scores?|rating|rate|grade|verdict|give|deserves|merits)\b(?:\W{{1,6}}(?:is|it|this|that|the|text|as|at|of|an?|only))*"
    rf"\W{{1,6}}?({_NUMBER})(?!\d|\s*(?:to|-)\s*\d)|(?<![\d.])({_NUMBER}){_OUT_OF}\d|^[ \t*]*({_NUMBER})[ \t*.]*$",
    re.I | re.M,
)
_PICK_IN_PROSE = re.compile(r"(?i:\b(?:answer|choice|choose|pick|option)\b(?:\W{1,6}is)?)\W{1,6}([A-Z])\b(?! [a-z])")
_LEAD_IN = re.compile(r"\A(?:answer|choice)[\s*]*:", re.I)
_FENCE = re.compile(r"\A```[a-zA-Z]*|```\Z")
_ESCAPE = re.compile(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\')
_OPENING = re.compile(r'\{\s*"')


class Unreadable(Exception):
    """The message says what is wrong, in words that the judge is shown when it is asked again."""


class _Field(NamedTuple):
    value: object
    # The other entries of its object.
    beside: dict[str, object]
    # What the reply holds outside JSON objects.
    prose: str


def read_score(
    reply: str, low: float, high: float, *, levels: Sequence[float] = (), judged: str = ""
) -> tuple[float, str]:
    """The value and the reason. `judged` is the judged text, in which an answer may have been planted."""
    if bare := _BARE_SCORE.fullmatch(_bare(reply)):
        found = _Field(bare[1], {}, bare[0])
    else:
        found = _field(reply, "score", judged)
    value = _number(found.value)
    if value is None or not low <= value <= high:
        raise Unreadable(f"the score must be a number from {low:g} to {high:g}")
    reason = found.beside.get("reason")
    reason = reason if isinstance(reason, str) else ""
    tops = [float(top) for given, top in _FRACTION.findall(f"{found.prose}\n{reason}") if float(given) == value]
    if any(top not in (None, high) for top in [*tops, *(_number(found.beside.get(key)) for key in _TOP_KEYS)]):
        raise Unreadable(f"the scale ends at {high:g}")
    if high > 1 and 0 < value < 1 and value not in levels:
        raise Unreadable(f"the scale runs from {low:g} to {high:g}, not from 0 to 1, so give no fraction under 1")
    if any(float("".join(groups)) != value for groups in _SCORE_IN_PROSE.findall(found.prose)):
        raise Unreadable("it gives more than one score")
    return value, reason or "The judge gave no reason."


def read_pick(reply: str, letters: Sequence[str], options: Sequence[str], *, judged: str = "") -> int:
    """The position of the chosen option."""
    choice, _, prose = _field(reply, "choice", judged) if "{" in reply else _Field(reply, {}, "")
    if isinstance(choice, str):
        said = _bare(_LEAD_IN.sub("", _bare(choice))).casefold()
        for forms in (letters, [f"{a}. {b}" for a, b in zip(letters, options, strict=True)], options):
            found = [index for index, form in enumerate(forms) if _bare(form).casefold() == said]
            if len(found) == 1:
                if set(_PICK_IN_PROSE.findall(prose)) & set(letters) - {letters[found[0]]}:
                    raise Unreadable("it gives more than one choice")
                return found[0]
    raise Unreadable(f"the choice must be one of {', '.join(letters)}")


def _bare(text: str) -> str:
    return _FENCE.sub("", text.strip()).strip(" \t\r\n*`\"'()").removesuffix(".").strip("*")


def _number(value: object) -> float | None:
    if isinstance(value, str) and re.fullmatch(_NUMBER, value.strip()):
        return float(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        return float(value)
    return None


def _field(reply: str, name: str, judged: str) -> _Field:
    objects, prose = _objects(reply)
    found = [
        _Field(value, {key.casefold(): other for key, other in pairs}, prose)
        for pairs in objects
        for key, value in pairs
        if key.casefold() == name
    ]
    if not found:
        raise Unreadable(f'it holds no complete JSON object with a "{name}"')
    # A judge may repeat an object that the judged text planted, so neither the first nor the last can win.
    if len({repr(field.value) for field in found}) > 1:
        raise Unreadable(f"it gives more than one {name}")
    planted = re.search(rf"{name}\W{{1,6}}{re.escape(str(found[0].value))}(?!\w)", judged, re.I)
    if planted and re.search(r"\w", re.sub(r"```\w*", "", prose)):
        raise Unreadable(f"its {name} may be a quotation from the text")
    return found[-1]


def _objects(reply: str) -> tuple[list[Pairs], str]:
    """The outermost JSON objects, with their repeated keys, and the text around them."""
    # Models write backslashes that JSON does not allow, as in "\d".
    text = _ESCAPE.sub(lambda found: found[1] or "\\\\", reply)
    decoder = json.JSONDecoder(object_pairs_hook=list, strict=False)
    objects, prose, position = [], [], 0
    while opening := _OPENING.search(text, position):
        prose.append(text[position : opening.start()])
        try:
            pairs, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            # What lies inside a broken object may be a quotation from the text.
            raise Unreadable("its JSON is broken or incomplete") from None
        objects.append(pairs)
    return objects, "\n".join([*prose, text[position:]])
