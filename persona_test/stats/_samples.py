"""Checking a sample, and grouping it into units."""

import math
from collections.abc import Hashable, Iterable, Sequence, Sized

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


def effective_cases(groups: Sequence[Sized]) -> float:
    """Kish's count of cases, under the weights that make every unit count the same."""
    return len(groups) ** 2 / math.fsum(1 / len(group) for group in groups)


def clustered_variance(influences: Iterable[float], units: Iterable[Hashable]) -> float:
    """The sandwich variance of an estimate, from each observation's share in its error."""
    totals = [math.fsum(group) for group in by_unit(influences, units).values()]
    count = len(totals)
    return math.fsum(total**2 for total in totals) * count / (count - 1) if count > 1 else 0.0
