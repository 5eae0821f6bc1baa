"""How an option is declared, for pytest and for the commands. Every pytest run imports this, so it stays light."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple


class Reading(NamedTuple):
    """How an option's text becomes its value."""

    # Raises ValueError, or an InputError with a message of its own.
    parse: Callable[[str], object]
    # Ends the sentence "--option takes ...".
    expected: str


def nonempty(text: str) -> str:
    if not text:
        raise ValueError(text)
    return text


def within(kind: Callable[[str], float], low: float, high: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            raise ValueError(text)
        return value

    return parse


def one_of(choices: Sequence[str]) -> Reading:
    return Reading(lambda text: choices[choices.index(text)], f"one of {', '.join(choices)}")


PATH = Reading(nonempty, "a path")
FLAG = Reading(bool, "no value")
COUNT = Reading(within(int, 0), "a whole number from 0")


class Option(NamedTuple):
    """`max-cost` is `--persona-max-cost` and `persona_max_cost` in pytest, and `--max-cost` in a command."""

    name: str
    metavar: str
    reading: Reading
    help: str
    default: str = ""
    times: Literal["once", "many"] = "once"

    @property
    def described(self) -> str:
        return f"{self.help} (default: {self.default})" if self.default else self.help


# An option's value by its name: a list for one that may be repeated, and None for one that is unset.
ValueOf = Callable[[str], Any]
