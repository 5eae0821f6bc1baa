"""What an agent values, and what its body needs: the paper's internal module."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from persona_test.core.errors import InputError

# The kinds of activity. Needs are met by them, and days are compared in them.
KINDS = ("sleep", "eating", "washing", "work", "study", "shopping", "chores", "leisure", "exercise", "travel")


@dataclass(frozen=True)
class Value:
    """Something that a person pursues for its own sake.

    Args:
        name: A word or two, such as "thrift".
        description: A phrase that completes "What matters to you is ...".
    """

    name: str
    description: str


# The ten values of Schwartz's theory, in their order around his circle. The descriptions are model-written.
SCHWARTZ_VALUES = (
    Value("self-direction", "thinking for yourself, creating things and choosing your own way"),
    Value("stimulation", "excitement, novelty and daring"),
    Value("hedonism", "pleasure, treats and enjoying yourself"),
    Value("achievement", "succeeding, excelling and proving your ability"),
    Value("power", "wealth, standing and being in charge of others"),
    Value("security", "safety, order and a stable life"),
    Value("conformity", "obeying rules, being polite and upsetting nobody"),
    Value("tradition", "keeping the customs and faith handed down to you"),
    Value("benevolence", "looking after your family and friends"),
    Value("universalism", "fairness for all people and protecting nature"),
)

Values = str | Value | Sequence[str | Value] | Mapping[str | Value, float]


@dataclass(frozen=True, kw_only=True)
class Need:
    """A bodily need. Its level grows by one each waking hour.

    Args:
        name: What is needed, such as "food".
        met_by: The kind of activity that meets it: sleep, eating, washing, work, study, shopping, chores, leisure,
            exercise or travel.
        urgent_after: The level at which it becomes urgent. It stays urgent until the level is 0 again.
        relief: How far one hour of that activity lowers the level. By default one step meets it fully.
        feeling: What the agent is told while it is urgent.

    Raises:
        InputError: If the kind of activity is unknown, or a number is not above 0.
    """

    name: str
    met_by: str
    urgent_after: float
    relief: float = math.inf
    feeling: str

    def __post_init__(self) -> None:
        if self.met_by not in KINDS:
            raise InputError(f"The need {self.name!r} is met by {self.met_by!r}. Use one of: {', '.join(KINDS)}.")
        if not (self.urgent_after > 0 and self.relief > 0):
            raise InputError(f"The need {self.name!r} must have `urgent_after` and `relief` above 0.")


BASIC_NEEDS = (
    Need(name="sleep", met_by="sleep", urgent_after=16, relief=2, feeling="You are very tired and need to sleep."),
    Need(name="food", met_by="eating", urgent_after=5, feeling="You are hungry and need to eat."),
)


def as_value(value: str | Value) -> Value:
    if isinstance(value, Value):
        return value
    for known in SCHWARTZ_VALUES:
        if known.name == str(value).strip().lower():
            return known
    names = ", ".join(known.name for known in SCHWARTZ_VALUES)
    raise InputError(f"There is no value {value!r}. Use one of {names}, or give a Value(name, description).")


def shares(values: Values) -> dict[Value, float]:
    """Each value's share of the total weight, heaviest first."""
    if isinstance(values, str | Value):
        values = [values]
    weights = values.items() if isinstance(values, Mapping) else [(value, 1.0) for value in values]
    held: dict[Value, float] = {}
    for value, weight in weights:
        if not (isinstance(weight, int | float) and 0 < weight < math.inf):
            raise InputError(f"The weight of {as_value(value).name} is {weight!r}. Give a number above 0.")
        held[as_value(value)] = held.get(as_value(value), 0) + weight
    total = sum(held.values())
    return {value: weight / total for value, weight in sorted(held.items(), key=lambda item: -item[1])}


def in_turn(held: Mapping[Value, float]) -> Iterator[Value]:
    """The value behind each new goal: the one furthest below its share, so that even a short life follows weights."""
    used: Counter[Value] = Counter()
    while True:
        value = max(held, key=lambda value: held[value] * (used.total() + 1) - used[value])
        used[value] += 1
        yield value
