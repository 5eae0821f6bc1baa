"""One item's answers on both sides, as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.problems import listed, quoted
from persona_test.files.text import fold
from persona_test.surveys.exports.privacy import without_addresses
from persona_test.surveys.exports.questions import number_of
from persona_test.surveys.exports.scales import numbers_in, places_of
from persona_test.surveys.recorded.joining import Cells


class FreeText(InputError):
    pass


@dataclass(frozen=True, kw_only=True)
class Outcome:
    name: str
    people: Mapping[str, float]
    agents: Mapping[str, float]
    # For three or more options without an order: the one that each number stands for.
    options: tuple[str, ...] = ()
    # What the numbers mean, where the file had none.
    coding: str = ""


def outcome_of(name: str, people: Cells, agents: Cells) -> Outcome:
    numbers = {cell: _number(cell) for cell in {*people.values(), *agents.values()}}
    theirs, ours = (
        {who: at for who, cell in side.items() if (at := numbers[cell]) is not None} for side in (people, agents)
    )
    # A few answers in words, such as a refusal, count as none.
    if len(theirs) >= 0.8 * len(people) and 2 * len(ours) >= len(agents):
        return _of_numbers(name, theirs, ours)
    spelt = {fold(cell): cell for cell in sorted(set(people.values()), reverse=True)}
    if len(spelt) > limits.OPTIONS or (len(spelt) > 0.8 * len(people) and len(people) > 4):
        raise FreeText(f"{name} is free text, which a check in a spec can compare, and this command cannot.")
    if len(theirs) >= 0.8 * len(people) or 2 * len(ours) > len(agents):
        raise InputError(
            f"{name}: one file has codes and the other labels, such as {quoted(next(iter(people.values())))} and "
            f"{quoted(next(iter(agents.values())))}. Export both in one way."
        )
    if agents and not any(fold(cell) in spelt for cell in agents.values()):
        raise InputError(
            f"{name}: no agent's answer is among the people's, {listed(spelt.values())}. Spell them alike."
        )
    # An answer that no person gave is still an answer, and a wrong one.
    spelt = {fold(cell): cell for cell in sorted(set(agents.values()))} | spelt
    keys = sorted(spelt)
    places = places_of([spelt[key] for key in keys])
    codes = dict(zip(keys, places or map(float, range(len(keys))), strict=True))
    theirs, ours = ({who: codes[fold(cell)] for who, cell in side.items()} for side in (people, agents))
    texts = [without_addresses(spelt[key]) for key in keys]
    if places is None and len(keys) > 2:
        return Outcome(name=name, people=theirs, agents=ours, options=tuple(texts))
    coding = ", ".join(f"{code:g} = {text}" for code, text in sorted(zip(codes.values(), texts, strict=True)))
    return Outcome(name=name, people=theirs, agents=ours, coding=coding)


def _of_numbers(name: str, people: Mapping[str, float], agents: Mapping[str, float]) -> Outcome:
    ends = sorted(set(people.values()))
    are_shares = all(0 <= value <= 1 for value in agents.values()) and any(value % 1 for value in agents.values())
    if not are_shares or any(end % 1 for end in ends):
        return Outcome(name=name, people=people, agents=agents)
    if len(ends) != 2:
        raise InputError(
            f"{name}: the agents' answers are probabilities, and the people's take {len(ends)} values. "
            "Leave two with --keep or --missing."
        )
    choices = {who: ends[value > 0.5] for who, value in agents.items()}
    return Outcome(name=name, people=people, agents=choices, coding=f"a probability over 0.5 is {ends[1]:g}")


def _number(cell: str) -> float | None:
    """Also of a label such as `7 - Very much`."""
    number = number_of(cell)
    return labelled[0] if number is None and (labelled := numbers_in([cell])) else number
