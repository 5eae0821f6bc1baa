"""Turns one item's cells on both sides into an item and each answer's place among its options."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.problems import listed, quoted
from persona_test.files.text import fold
from persona_test.surveys._items import Item
from persona_test.surveys.exports.privacy import without_addresses
from persona_test.surveys.exports.questions import number_of
from persona_test.surveys.exports.scales import (
    labelled_non_answers,
    non_answers,
    numbers_in,
    partly_labelled_scale,
    places_of,
)
from persona_test.surveys.exports.sheets import Column
from persona_test.surveys.exports.ticks import split_codes
from persona_test.surveys.study.panel import NOT_ASKED, Codes, numeric_item


class Incomparable(InputError):
    """The column holds a kind of answer that has neither a mean nor shares."""


class Coded(NamedTuple):
    item: Item
    human: Codes
    agent: Codes
    # The people's cells that were taken for codes of a missing answer.
    dropped: frozenset[str]


def code_answers(column: Column, people: Sequence[str], agents: Sequence[str], *, span: float | None) -> Coded:
    """`column` is the people's. Each side has a cell for every row of the study, empty without an answer."""
    name, given = column.name, set(filter(None, people))
    if split_codes(given):
        raise Incomparable(f"{name} holds several ticks in one cell. Export a column for each option, with 1 or 0.")
    dropped = non_answers(given) | labelled_non_answers(column.labels)
    people = ["" if cell in dropped else cell for cell in people]
    theirs, ours = [*filter(None, people)], [cell for cell in agents if cell and cell not in dropped]
    numbers = _numbers(column, {*theirs}, {*ours})
    their_numbers, our_numbers = (sum(cell in numbers for cell in side) for side in (theirs, ours))
    # A few answers in words, such as a refusal, count as none.
    if their_numbers >= 0.8 * len(theirs) and 2 * our_numbers >= len(ours):
        item, by_person, by_agent = _of_numbers(name, theirs, ours, numbers, span)
    else:
        _check_labels(name, theirs, ours, has_codes=their_numbers >= 0.8 * len(theirs) or 2 * our_numbers > len(ours))
        item, by_person = _of_labels(column, theirs, ours, span)
        by_agent = by_person
    human = [by_person.get(cell, NOT_ASKED) for cell in people]
    return Coded(
        item, np.array(human), np.array([by_agent.get(cell, NOT_ASKED) for cell in agents]), frozenset(dropped & given)
    )


def _numbers(column: Column, people: set[str], agents: set[str]) -> dict[str, float]:
    """The cells that stand for numbers, which include the labels of a scale such as `7 - Very much`."""
    numbers = {cell: number for cell in people | agents if (number := number_of(cell)) is not None}
    numbered = {cell: found[0] for cell in (people | agents) - numbers.keys() if (found := numbers_in([cell]))}
    points = sorted(people & {*numbers, *numbered})
    if people & numbers.keys() or (len(points) > 1 and places_of(points)):
        numbers |= numbered
    return numbers | (partly_labelled_scale(column.labels, people) or {})


def _of_numbers(
    name: str, people: Sequence[str], agents: Sequence[str], numbers: Mapping[str, float], span: float | None
) -> tuple[Item, dict[str, int], dict[str, int]]:
    theirs, ours = ({cell: numbers[cell] for cell in side if cell in numbers} for side in (people, agents))
    ends, coding = sorted(set(theirs.values())), ""
    are_probabilities = all(0 <= value <= 1 for value in ours.values()) and any(value % 1 for value in ours.values())
    if are_probabilities and ends and not any(end % 1 for end in ends):
        if len(ends) != 2:
            raise InputError(
                f"{name}: the agents' answers are probabilities, and the people's take {len(ends)} values. "
                "Leave two with --keep or --missing."
            )
        ours, coding = (
            {cell: ends[value > 0.5] for cell, value in ours.items()},
            f"a probability over 0.5 is {ends[1]:g}",
        )
    item = replace(numeric_item(name, theirs.values(), ours.values(), span), coding=coding)
    places = {number: place for place, number in enumerate(item.positions or ())}
    return item, {cell: places[at] for cell, at in theirs.items()}, {cell: places[at] for cell, at in ours.items()}


def _check_labels(name: str, people: Sequence[str], agents: Sequence[str], *, has_codes: bool) -> None:
    labels = set(map(fold, people or agents))
    if len(labels) > limits.OPTIONS or (len(labels) > 0.8 * len(people) and len(people) > 4):
        raise Incomparable(f"{name} is free text, which only a check in a spec can compare.")
    if people and agents and has_codes:
        raise InputError(
            f"{name}: one file has codes and the other labels, such as {quoted(people[0])} and {quoted(agents[0])}. "
            "Export both in one way."
        )
    if agents and labels.isdisjoint(map(fold, agents)):
        raise InputError(
            f"{name}: no agent's answer is among the people's, {listed(sorted({*people}))}. Spell them alike."
        )


def _of_labels(
    column: Column, people: Sequence[str], agents: Sequence[str], span: float | None
) -> tuple[Item, dict[str, int]]:
    spelt = {fold(cell): cell for cell in sorted({*people} or {*agents}, reverse=True)}
    others = Counter(fold(cell) for cell in agents if fold(cell) not in spelt)
    # An option that no person chose is still an answer, and a wrong one. Beyond the limit, they are free text.
    extra = {key for key, _ in others.most_common(limits.OPTIONS - len(spelt))}
    spelt |= {fold(cell): cell for cell in sorted({*agents}) if fold(cell) in extra}

    def places_among(keys: Sequence[str]) -> Sequence[float] | None:
        order = [fold(category) for category in column.order]
        return (
            [1.0 + order.index(key) for key in keys] if {*keys} <= {*order} else places_of([spelt[key] for key in keys])
        )

    keys = sorted(spelt)
    # A stray reply, such as a refusal, must not take the order from a scale.
    if (places := places_among(keys)) is None and (places := places_among(own := sorted(spelt.keys() - extra))):
        keys = own
    item = Item(key=column.name, text="", options=())
    if places:
        places, keys = (list(part) for part in zip(*sorted(zip(places, keys, strict=True)), strict=True))
        item = replace(
            item, positions=tuple(places), range=(places[0], places[0] + (span or places[-1] - places[0] or 1))
        )
    options = tuple(without_addresses(spelt[key]) for key in keys)
    numbers = places or ([0, 1] if len(keys) == 2 else ())
    coding = ", ".join(f"{number:g} = {text}" for number, text in zip(numbers, options, strict=False))
    by_cell = {cell: keys.index(fold(cell)) for cell in {*people, *agents} if fold(cell) in keys}
    return replace(item, options=options, coding=coding), by_cell
