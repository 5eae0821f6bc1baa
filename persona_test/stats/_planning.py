"""The sample size at which each test reaches its verdict with a stated power."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence

from persona_test.core.errors import InputError
from persona_test.stats._bootstrap import generator
from persona_test.stats._effects import EFFECT_MARGIN
from persona_test.stats._estimates import FEWEST_TO_CORRECT
from persona_test.stats._intervals import clopper_pearson
from persona_test.stats._quantiles import normal_quantile, t_quantile
from persona_test.stats._samples import check_between, check_values
from persona_test.stats._similarity import SPREAD_RATIOS, distance_of

_MOST_UNITS = 10**9
_SIMULATED_STUDIES = 4000


def units_for_floor(floor: float, expected: float = 1.0, *, power: float | None = None) -> int | None:
    """Find how many personas or cases it takes to show that a score is above a threshold.

    It assumes one case for each. More cases for each can only help, where `expected` is under 1.

    Args:
        floor: The threshold, as in `at_least`.
        expected: The true score.
        power: The chance with which the check must pass. Without it, the size is that at which a run passes if it
            scores exactly `expected`, which happens or is exceeded about half of the time.

    Returns:
        The number of personas or cases, or None if no number would do.

    Raises:
        InputError: An argument is outside 0 to 1.
    """
    check_values("floor", [floor], 0, 1)
    check_values("expected", [expected], 0, 1)
    if floor == 0:
        return 1
    if expected <= floor:
        return None
    if power is None or expected == 1:
        return _fewest(lambda units: clopper_pearson(expected, units).low >= floor, start=1)
    check_between("power", power, 0, 1)

    def enough(units: int) -> bool:
        from scipy.stats import binom

        score = float(binom.ppf(1 - power, units, expected)) / units
        # The interval over personas estimates their variance, which costs one of them.
        return clopper_pearson(score, units - (score < 1)).low >= floor

    return _fewest(enough, start=2)


def units_for_drop(drop: float, spread: float, *, alpha: float, power: float = 0.8) -> int:
    """Find how many personas it takes for a one-sided paired t test to detect a drop.

    Args:
        drop: The true drop in the score.
        spread: The standard deviation of the personas' mean differences between two releases.
        alpha: The test's rate of false alarms.
        power: The chance with which the drop must be detected.

    Returns:
        The number of personas.

    Raises:
        InputError: An argument is out of range, or the drop is too small for any sample.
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


def people_for_similarity(shares: Sequence[float], *, ordered: bool, margin: float, items: int, power: float) -> int:
    """The people with which `similarity` passes a faithful agent on all items, each answered in these shares.

    The agent draws from the people's distribution, independently of its own person, which is the costliest case.
    """
    import numpy as np

    chances = np.array(shares) / sum(shares)
    points = np.linspace(0, 1, len(chances)) if ordered and len(chances) > 2 else None
    # The differences between two samples' shares, times the root of their size.
    covariance = 2 * (np.diag(chances) - np.outer(chances, chances))
    gaps = generator("plan").multivariate_normal(0 * chances, covariance, _SIMULATED_STUDIES, method="eigh")
    bounds = np.array([np.quantile(distance_of(gap + gaps[:500], points), 0.95) for gap in gaps])
    needed = (bounds / margin) ** 2
    if points is not None:
        squares = (points - chances @ points) ** 2
        log_ratios = gaps @ squares / (2 * chances @ squares)
        reach = np.abs(log_ratios) + normal_quantile(0.95) * log_ratios.std()
        needed = np.maximum(needed, (reach / math.log(SPREAD_RATIOS[1])) ** 2)
    # However close the samples are, the bound leaves room for the people whom they missed.
    return math.ceil(max(np.quantile(needed, power ** (1 / items)), 3 / margin))


def people_for_match(effect: float, *, correlation: float, power: float, margin: float = EFFECT_MARGIN) -> int | None:
    """The people in each arm with which a faithful agent is shown to match an effect of so many standard deviations."""
    import numpy as np

    first, second = generator("plan").normal(size=(2, 5 * _SIMULATED_STUDIES))
    of_gap = correlation * first + math.sqrt(1 - correlation**2) * second - first
    z = normal_quantile(0.975)

    def enough(people: int) -> bool:
        error = math.sqrt(2 / people)
        seen = np.abs(effect + error * first)
        allowed = np.where(seen > z * error, np.minimum(margin, seen / 2), margin)
        reach = z * error * math.sqrt(max(2 - 2 * correlation, 3 / people))
        return bool(np.mean(np.abs(error * of_gap) + reach < allowed) >= power)

    return _fewest(enough, start=10)


def people_for_effect(effect: float, *, power: float, agents: int = 0, correlation: float = 0.0) -> int | None:
    """The people in each arm with which an effect is significant at 5%, corrected by so many agents in each arm."""

    def enough(people: int) -> bool:
        freedom = 2 * people - 2
        error = math.sqrt(2 * _variance_of_mean(people, agents, correlation))
        return (t_quantile(0.975, freedom) + t_quantile(power, freedom)) * error <= effect

    return _fewest(enough, start=2)


def people_for_precision(reach: float, *, power: float, agents: int = 0, correlation: float = 0.0) -> int | None:
    """The people with which a mean's 95% interval extends at most `reach` standard deviations to each side."""
    from scipy.special import chdtri

    def enough(people: int) -> bool:
        unlucky = chdtri(people - 1, 1 - power) / (people - 1)
        return bool(
            t_quantile(0.975, people - 1) ** 2 * unlucky * _variance_of_mean(people, agents, correlation) <= reach**2
        )

    return _fewest(enough, start=2)


def _variance_of_mean(people: int, agents: int, correlation: float) -> float:
    """What `corrected_mean` reports for answers with a variance of 1."""
    if people < FEWEST_TO_CORRECT or agents <= people:
        return 1 / people
    saved = correlation**2 * (1 - people / agents)
    return (1 - saved + (8 * saved + 2 * (1 - saved) * (1 - people / agents)) / people) / people


def _fewest(enough: Callable[[int], bool], *, start: int) -> int | None:
    units = start + bisect_left(range(start, _MOST_UNITS), True, key=enough)
    return units if units < _MOST_UNITS else None
