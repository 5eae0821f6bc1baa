"""Whether a question's options are a scale, and the number that each stands for."""

import re
from collections.abc import Sequence

_NUMBERED = re.compile(r"(-?\d+(?:\.\d+)?)(?: *[-=–:.)] +\D*| *\(\D*\))?|\D+ \(?(\d+)\)?")
_OFF_THE_SCALE = re.compile(r"n/a|not applicable|n[o'’]t know|prefer not|not sure|no opinion|unfamiliar \(", re.I)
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


def places_of(options: Sequence[str], *, listed_as_scale: bool = False) -> list[float] | None:
    """None if they have no known order. Words are English, and are numbered from 1."""
    if numbers := numbers_in(options):
        return numbers
    if len(options) < 3 or any(map(_OFF_THE_SCALE.search, options)):
        return None
    ranks = _ranks([option.casefold() for option in options])
    if listed_as_scale:
        ranks = list(range(len(options)))
    return [1.0 + sorted(ranks).index(rank) for rank in ranks] if ranks else None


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
