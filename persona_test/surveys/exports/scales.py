"""Whether a question's options are a scale, and the number that each stands for."""

import re
from collections.abc import Collection, Mapping, Sequence

_NUMBERED = re.compile(r"(-?\d+(?:\.\d+)?)(?: *[-=–:.)] +\D*| *\(\D*\))?|\D+ \(?(\d+)\)?")
_OFF_THE_SCALE = re.compile(r"n/a|not applicable|n[o'’]t know|prefer not|not sure|no opinion|unfamiliar \(", re.I)
_NO_ANSWER = re.compile(
    r"refus|n[o'’]t (?:know|thought|asked|applicable|ascertained)|no answer|inapplicable|missing|prefer not|\bDK\b",
    re.I,
)
# The codes that surveys use for a missing answer.
_MISSING_CODES = {-999, -99, -98, -97, -88, -77, -66, -9, -8, -7, 77, 88, 97, 98, 99, 997, 998, 999, 9998, 9999}
# The ends of a scale name a degree. Those of a numbered list of categories do not.
_DEGREE = re.compile(
    r"\b(?:very|extremely|strongly|completely|totally|definitely|at all|never|always|daily|much|most|least|less|more"
    r"|low(?:est)?|high(?:est)?|poor|excellent|bad|good|worst|best|(?:dis)?agree|(?:un)?likely|a lot|great deal)\b",
    re.I,
)
_LONGEST_SCALE = 10
_POLES = re.compile(
    r"(?:(strongly|extremely|completely|very|moderately|somewhat|slightly) )?(dis|un|not )?"
    r"(agree|satisfied|likely|favou?rabl[ey]|important|happy|comfortable|approve|interested)"
)
_STRENGTHS = {"slightly": 1, "somewhat": 2, "moderately": 3, None: 4, "very": 5}
_LADDERS = (
    (
        "never",
        "rarely",
        "seldom",
        "occasionally",
        "sometimes",
        "about half the time",
        "often",
        "most of the time",
        "always",
    ),
    ("none at all", "not at all", "a little", "somewhat", "a moderate amount", "a lot", "a great deal", "the most"),
    ("terrible", "very poor", "poor", "fair", "average", "good", "very good", "excellent"),
    ("very low", "low", "medium", "high", "very high"),
)


def numbers_in(options: Sequence[str]) -> list[float] | None:
    """For options such as `1 - Not at all`, `2` and `Very likely 7`."""
    found = [_NUMBERED.fullmatch(option) for option in options]
    numbers = [float(each[1] or each[2]) for each in found if each]
    has_a_bare_one = any(each and each[1] for each in found)
    return numbers if has_a_bare_one and len(set(numbers)) == len(options) else None


def non_answers(options: Collection[str]) -> set[str]:
    """Among numbered options, those that stand for no answer, such as `-9. Refused`, or `99` beside 1 to 7."""
    numbers = numbers_in(list(options))
    if not numbers:
        return set()
    rest = dict(sorted(zip(numbers, options, strict=True)))
    # In the middle of a scale, "don't know" is its midpoint.
    for end in (min, max):
        while rest and _NO_ANSWER.search(rest[end(rest)]):
            del rest[end(rest)]
    points = [number for number in rest if number not in _MISSING_CODES]
    if len(points) > 1:
        is_short = points[0] >= 0 and points[-1] - points[0] <= _LONGEST_SCALE and not any(n % 1 for n in points)
        for code in rest.keys() - points:
            is_apart = not points[0] - 1 <= code <= points[-1] + 1
            if is_apart and (is_short or (_label(rest[code]) and -code not in points)):
                del rest[code]
    return set(options) - set(rest.values())


def labelled_non_answers(labels: Mapping[str, str]) -> set[str]:
    """The same, for the labels by code of an SPSS or Stata variable."""
    numbered = {code if code == label else f"{code}. {label}": label for code, label in labels.items()}
    return {numbered[option] for option in non_answers(numbered)}


def partly_labelled_scale(labels: Mapping[str, str], cells: Collection[str]) -> dict[str, float] | None:
    """Each point's number by its text, for an SPSS or Stata scale with labels on only some points, such as its ends."""
    bare = {cell: cell for cell in cells if cell not in labels.values()}
    if not labels or not bare or not all(re.fullmatch(r"-?\d+", code) for code in (*labels, *bare)):
        return None
    dropped = labelled_non_answers({**labels, **bare})
    named = {int(code): label for code, label in labels.items() if label not in dropped}
    if len(named) < 2 or max(named) - min(named) > _LONGEST_SCALE:
        return None
    points = {named.get(code, str(code)): float(code) for code in range(min(named), max(named) + 1)}
    return points if bare.keys() - dropped and bare.keys() - dropped <= points.keys() else None


def places_of(options: Sequence[str], *, listed_as_scale: bool = False) -> list[float] | None:
    """None if they have no known order. Words are English, and are numbered from 1."""
    if numbers := numbers_in(options):
        labels = [_label(option) for _, option in sorted(zip(numbers, options, strict=True))]
        has_poles = all(_DEGREE.search(label) for label in (labels[0], labels[-1]))
        is_scale = listed_as_scale or len(options) == 2 or not all(labels) or has_poles
        return numbers if is_scale or _ranks([label.casefold() for label in labels]) else None
    if len(options) < 3 or any(map(_OFF_THE_SCALE.search, options)):
        return None
    ranks = _ranks([option.casefold() for option in options])
    if listed_as_scale:
        ranks = list(range(len(options)))
    return [1.0 + sorted(ranks).index(rank) for rank in ranks] if ranks else None


def _label(option: str) -> str:
    return re.sub(r"\d", "", option).strip(" -=–:.()")


def _ranks(options: Sequence[str]) -> list[int] | None:
    for ladder in _LADDERS:
        if set(options) <= set(ladder):
            return [ladder.index(option) for option in options]
    ranks = set()
    for option in options:
        if found := _POLES.fullmatch(option):
            ranks.add((option, _STRENGTHS.get(found[1], 6) * (-1 if found[2] else 1)))
        elif option.startswith(("neither ", "neutral")):
            ranks.add((option, 0))
    by_option = dict(ranks)
    return [by_option[option] for option in options] if len(set(by_option.values())) == len(options) else None
