"""How many units a claim needs."""

import math
from bisect import bisect_left
from collections.abc import Callable

from persona_test.core.errors import InputError
from persona_test.stats._intervals import clopper_pearson
from persona_test.stats._quantiles import normal_quantile, t_quantile
from persona_test.stats._samples import check_between, check_values

_MOST_UNITS = 10**9


def units_for_floor(floor: float, expected: float = 1.0) -> int | None:
    """The fewest units with which a score of `expected` shows `floor`, or None if no number would.

    It assumes one case per unit. More cases per unit can only help where `expected` is under 1.
    """
    check_values("floor", [floor], 0, 1)
    check_values("expected", [expected], 0, 1)
    if floor == 0:
        return 1
    if expected <= floor:
        return None
    return _fewest(lambda units: clopper_pearson(expected, units).low >= floor, start=1)


def units_for_drop(drop: float, spread: float, *, alpha: float, power: float = 0.8) -> int:
    """The fewest units with which a one-sided paired t test finds `drop`.

    `spread` is the standard deviation of the units' mean differences.
    """
    check_between("drop", drop, 0, math.inf)
    check_values("spread", [spread], 0, math.inf)
    check_between("alpha", alpha, 0, 0.5)
    check_between("power", power, 0, 1)

    def enough(units: int) -> bool:
        return (t_quantile(1 - alpha, units - 1) + t_quantile(power, units - 1)) * spread <= drop * math.sqrt(units)

    # The sign-flip test of `paired_difference` needs more than z² cases, however little they vary.
    units = _fewest(enough, start=max(2, math.floor(normal_quantile(1 - alpha) ** 2) + 1))
    if units is None:
        raise InputError(f"A drop of {drop:g} needs over {_MOST_UNITS:,} units. Plan for a larger one.")
    return units


def _fewest(enough: Callable[[int], bool], *, start: int) -> int | None:
    units = start + bisect_left(range(start, _MOST_UNITS), True, key=enough)
    return units if units < _MOST_UNITS else None
