"""How the options of a question are labelled and ordered, and how several orders become one distribution."""

from __future__ import annotations

import functools
import math
import random
import re
import string
from collections.abc import Sequence

from persona_test.core.errors import ModelError
from persona_test.replies._words import words

LETTERS = string.ascii_uppercase

_BELOW = re.compile(r"\bof the (?:below|following)\b", re.I)
_NAMED = re.compile(
    r"(?<![A-Za-z\d'])(?:[A-H1-9]|(?<=\()[a-h](?=\))|(?<= )[b-h]|a(?=,| (?:and|n?or|&) [b-h]\b))(?![A-Za-z\d'+])"
)
# "1 or 2" is a count, unless it says that it means options.
_BY_NUMBER = re.compile(r"(?:both|neither|options?|answers?|statements?)\b", re.I)
_ONE = re.compile(r"\b(?:only|same as|option|answer)\b", re.I)
_ONE_WAY = re.compile(r"\b(?:not|than|then|before|after|over|without)\b", re.I)


def labels(count: int) -> list[str]:
    """A to Z, then AA, AB and so on."""
    return [_label(index) for index in range(count)]


@functools.cache
def _label(index: int) -> str:
    return (_label(index // 26 - 1) if index >= 26 else "") + LETTERS[index % 26]


def lettered(options: Sequence[str]) -> str:
    return _lettered(tuple(options))


# All personas of a survey get the same options.
@functools.lru_cache(maxsize=1024)
def _lettered(options: tuple[str, ...]) -> str:
    lines = zip(labels(len(options)), options, strict=True)
    return "\n".join(f"{label}. {' '.join(option.split())}" for label, option in lines)


def shuffled(options: Sequence[str], rng: random.Random, *, ordered: bool) -> list[str]:
    if ordered:
        return anchored(options, options if rng.random() < 0.5 else options[::-1])
    return anchored(options, rng.sample(list(options), len(options)))


def balanced_orders(options: Sequence[str], *, ordered: bool) -> list[list[str]]:
    """Orders that put each option in each place that it may have. A scale is shown forward and reversed."""
    rotations = ([*options[start:], *options[:start]] for start in range(len(options)))
    orders = (anchored(options, order) for order in ([options, options[::-1]] if ordered else rotations))
    return [list(order) for order in dict.fromkeys(map(tuple, orders))]


def anchored(options: Sequence[str], order: Sequence[str]) -> list[str]:
    """`order`, adjusted so that an option such as "Both A and B" or "All of the above" means what it did in `options`.

    Such an option keeps its place, and the others change places only with those that the same options point at.
    """
    pointers = _pointers(tuple(options))
    if not pointers:
        return list(order)
    groups = [
        (place,)
        if place in pointers
        else frozenset(part for meant in pointers.values() for part in meant if place in part)
        for place in range(len(options))
    ]
    waiting = {group: [each for each in order if groups[options.index(each)] == group] for group in groups}
    return [waiting[group].pop(0) for group in groups]


@functools.lru_cache(maxsize=1024)
def _pointers(options: tuple[str, ...]) -> dict[int, list[frozenset[int]]]:
    return {place: meant for place in range(len(options)) if (meant := _pointed_at(options, place))}


def _pointed_at(options: Sequence[str], place: int) -> list[frozenset[int]]:
    """The places that an option refers to, in sets within which their order does not matter to it."""
    text = options[place]
    if words("@above").search(text):
        return [frozenset(range(place))]
    if _BELOW.search(text):
        return [frozenset(range(place + 1, len(options)))]
    named = [LETTERS.index(name.upper()) if name.isalpha() else int(name) - 1 for name in _NAMED.findall(text)]
    if re.search(r"\d", text) and not _BY_NUMBER.match(text):
        return []
    if not all(0 <= at < len(options) and at != place for at in named) or len(named) < 2 - bool(_ONE.search(text)):
        return []
    return [frozenset([at]) for at in named] if _ONE_WAY.search(text) else [frozenset(named)]


def mean_probabilities(orders: Sequence[Sequence[str]], log_weights: Sequence[Sequence[float]]) -> dict[str, float]:
    """Each order's weights are normalised over its letters first, so that every order counts the same."""
    probabilities: dict[str, list[float]] = {option: [] for option in orders[0]}
    for order, row in zip(orders, log_weights, strict=True):
        highest = max(row)
        if not math.isfinite(highest) or any(math.isnan(value) for value in row):
            raise ModelError("The model gave no usable probability to the options' letters.")
        weights = [math.exp(value - highest) for value in row]
        total = math.fsum(weights)
        for option, weight in zip(order, weights, strict=True):
            probabilities[option].append(weight / total)
    return {option: math.fsum(values) / len(orders) for option, values in probabilities.items()}
