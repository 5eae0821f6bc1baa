"""Validates a sample and groups it into clusters."""

import math
import operator
from collections.abc import Hashable, Iterable, Sequence, Sized
from typing import NamedTuple

from persona_test.core.errors import InputError

Units = Sequence[Hashable]


def check_values(name: str, values: Iterable[float], low: float = -math.inf, high: float = math.inf) -> list[float]:
    checked = [float(value) for value in values]
    if not checked:
        raise InputError(f"`{name}` is empty: nothing was measured.")
    for value in checked:
        if not (low <= value <= high and math.isfinite(value)):
            wanted = "finite numbers" if math.isinf(high) else f"numbers from {low:g} to {high:g}"
            raise InputError(f"`{name}` must hold {wanted}, but holds {value}.")
    return checked


def check_lengths(**columns: Sized | None) -> None:
    lengths = {name: len(column) for name, column in columns.items() if column is not None}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"`{name}` has {length}" for name, length in lengths.items())
        raise InputError(f"Give one entry per observation: {found}.")


def check_between(name: str, value: float, low: float, high: float) -> None:
    if not low < value < high:
        raise InputError(f"`{name}` must be above {low:g} and below {high:g}, not {value}.")


def by_unit(values: Iterable[float], units: Iterable[Hashable]) -> dict[Hashable, list[float]]:
    groups: dict[Hashable, list[float]] = {}
    for value, unit in zip(values, units, strict=True):
        groups.setdefault(unit, []).append(value)
    return groups


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def variance_of_mean(values: Sequence[float]) -> float:
    count, centre = len(values), mean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (count * (count - 1)) if count > 1 else 0.0


def weighted_mean(values: Sequence[float], weights: Sequence[float]) -> float:
    return math.fsum(map(operator.mul, values, weights)) / math.fsum(weights)


def effective_size(weights: Sequence[float]) -> float:
    """Kish's effective sample size, rounded so that equal weights give a whole number."""
    return round(math.fsum(weights) ** 2 / math.fsum(map(operator.mul, weights, weights)), 9)


class Clustered(NamedTuple):
    """Values in clusters. A cluster weighs as much as its average case, however many cases it has."""

    mean: float
    # The mean and the weight of each cluster whose weight is not 0.
    means: Sequence[float]
    weights: Sequence[float]
    # Each value's fraction of `mean`.
    fractions: Sequence[float]

    @classmethod
    def of(cls, values: Sequence[float], units: Units, weights: Sequence[float] | None = None) -> "Clustered":
        each = [1.0] * len(values) if weights is None else check_values("weights", weights)
        if min(each) < 0 or not any(each):
            raise InputError("`weights` must not be negative, and at least one must be above 0.")
        groups, their_weights = by_unit(values, units), by_unit(each, units)
        kept = {unit: mean(own) for unit, own in their_weights.items() if any(own)}
        means = [weighted_mean(groups[unit], their_weights[unit]) for unit in kept]
        cluster_weights, total = list(kept.values()), math.fsum(kept.values())
        fractions = [weight / (total * len(groups[unit])) for weight, unit in zip(each, units, strict=True)]
        return cls(weighted_mean(means, cluster_weights), means, cluster_weights, fractions)

    @property
    def variance(self) -> float:
        """The variance of `mean`."""
        count, total = len(self.means), math.fsum(self.weights)
        errors = (weight / total * (value - self.mean) for value, weight in zip(self.means, self.weights, strict=True))
        return math.fsum(error**2 for error in errors) * count / (count - 1) if count > 1 else 0.0

    @property
    def effective_cases(self) -> float:
        return effective_size(self.fractions)

    @property
    def effective_clusters(self) -> float:
        return effective_size(self.weights)


def clustered_variance(influences: Iterable[float], units: Iterable[Hashable]) -> float:
    """The sandwich variance of an estimate, from each observation's contribution to its error."""
    totals = [math.fsum(group) for group in by_unit(influences, units).values()]
    count = len(totals)
    return math.fsum(total**2 for total in totals) * count / (count - 1) if count > 1 else 0.0
