"""How the options of a question are labelled and ordered, and how several orders become one distribution."""

from __future__ import annotations

import math
import random
import string
from collections.abc import Sequence

from persona_test.core.errors import ModelError

LETTERS = string.ascii_uppercase


def labels(count: int) -> list[str]:
    """A to Z, then AA, AB and so on."""
    return [_label(index) for index in range(count)]


def _label(index: int) -> str:
    return (_label(index // 26 - 1) if index >= 26 else "") + LETTERS[index % 26]


def lettered(options: Sequence[str]) -> str:
    lines = zip(labels(len(options)), options, strict=True)
    return "\n".join(f"{label}. {' '.join(option.split())}" for label, option in lines)


def shuffled(options: Sequence[str], rng: random.Random, *, ordered: bool) -> list[str]:
    if ordered:
        return list(options if rng.random() < 0.5 else reversed(options))
    return rng.sample(list(options), len(options))


def balanced_orders(options: Sequence[str], *, ordered: bool) -> list[list[str]]:
    """Orders that put each option in each place once. A scale is shown forward and reversed."""
    if ordered:
        return [list(options), list(reversed(options))]
    return [[*options[start:], *options[:start]] for start in range(len(options))]


def mean_probabilities(orders: Sequence[Sequence[str]], log_weights: Sequence[Sequence[float]]) -> dict[str, float]:
    """Each order's weights are normalised over its letters first, so that every order counts the same."""
    shares: dict[str, list[float]] = {option: [] for option in orders[0]}
    for order, row in zip(orders, log_weights, strict=True):
        highest = max(row)
        if not math.isfinite(highest) or any(math.isnan(value) for value in row):
            raise ModelError("The model gave no usable probability to the options' letters.")
        weights = [math.exp(value - highest) for value in row]
        total = math.fsum(weights)
        for option, weight in zip(order, weights, strict=True):
            shares[option].append(weight / total)
    return {option: math.fsum(values) / len(orders) for option, values in shares.items()}
