"""The few distributions that every gate needs. Importing scipy for them takes longer than 1,000 cached cases do.

All come from the regularised incomplete beta function, and the tests compare them with scipy's.
"""

import functools
import math
from statistics import NormalDist

_PRECISION = 1e-14
# With more degrees of freedom, Student's quantiles are the normal ones to six digits.
_MOST_FREEDOM = 1e7


def normal_quantile(level: float) -> float:
    return NormalDist().inv_cdf(level)


def t_quantile(level: float, freedom: float) -> float:
    if not freedom > 0:
        return math.nan
    if freedom > _MOST_FREEDOM or level == 0.5:
        return normal_quantile(level)
    # The chance of |T| > t is the beta function at x = freedom / (freedom + t²), whose odds are freedom / t².
    log_odds = _log_odds_at(2 * min(level, 1 - level), freedom / 2, 0.5)
    return math.copysign(math.sqrt(freedom) * math.exp(-log_odds / 2), level - 0.5)


def beta_quantile(level: float, a: float, b: float) -> float:
    if a < _PRECISION:
        return 0.0
    if b < _PRECISION:
        return 1.0
    log_odds = _log_odds_at(level, a, b) if level <= 0.5 else -_log_odds_at(1 - level, b, a)
    return math.exp(-_softplus(-log_odds))


def binomial_tail(hits: int, trials: int, chance: float) -> float:
    """The probability of at least so many hits."""
    if not hits or hits > trials or chance in (0, 1):
        return float(not hits or (hits <= trials and chance == 1))
    return _incomplete_beta(math.log(chance / (1 - chance)), hits, trials - hits + 1)[0]


@functools.lru_cache(maxsize=4096)
def _log_odds_at(level: float, a: float, b: float) -> float:
    """Invert `_incomplete_beta` by Newton's method, which falls back on bisection if a step leaves the bracket."""
    low, high, guess = -1400.0, 1400.0, math.log(a / b)
    for _ in range(200):
        value, slope = _incomplete_beta(guess, a, b)
        low, high = (guess, high) if value < level else (low, guess)
        # On the logarithm, which is nearly straight far out in the tail.
        step = math.log(value / level) * value / slope if value > 0 and slope and level else math.inf
        if abs(step) < 1e-11:
            return guess - step
        guess = guess - step if low < guess - step < high else (low + high) / 2
    return guess


def _incomplete_beta(log_odds: float, a: float, b: float) -> tuple[float, float]:
    """I_x(a, b) and its slope. Taking the log-odds of x keeps the digits of both x and 1 - x."""
    log_x, log_rest = -_softplus(-log_odds), -_softplus(log_odds)
    slope = math.exp(a * log_x + b * log_rest + math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b))
    if math.exp(log_x) < (a + 1) / (a + b + 2):
        return slope / (a * _continued_fraction(math.exp(log_x), a, b)), slope
    return 1 - slope / (b * _continued_fraction(math.exp(log_rest), b, a)), slope


def _continued_fraction(x: float, a: float, b: float) -> float:
    """1 + d1 / (1 + d2 / (1 + ...)) of NIST's DLMF 8.17.22, by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for index in range(1, 100_000):
        m = index // 2
        top = -(a + m) * (a + b + m) if index % 2 else m * (b - m)
        term = top * x / ((a + (index - 1)) * (a + index))
        upper, lower = (1 + term / upper) or 1e-300, 1 / ((1 + term * lower) or 1e-300)
        value *= upper * lower
        if index % 2 and abs(upper * lower - 1) < _PRECISION:
            break
    return value


def _softplus(value: float) -> float:
    return max(value, 0) + math.log1p(math.exp(-abs(value)))


def fisher_test(hits: int, trials: int, other_hits: int, other_trials: int) -> float:
    """The one-sided p-value of Fisher's exact test that the first rate is higher than the other."""

    def log_choose(total: int, chosen: int) -> float:
        return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)

    all_hits = hits + other_hits
    log_tables = log_choose(trials + other_trials, all_hits)
    return math.fsum(
        math.exp(log_choose(trials, count) + log_choose(other_trials, all_hits - count) - log_tables)
        for count in range(hits, min(trials, all_hits) + 1)
    )


def unseen_share(clusters: float, alpha: float) -> float:
    """The largest fraction of a population that a sample of this size misses altogether with probability `alpha`.

    A sample without variance says nothing about that fraction, so no bound is allowed to rule it out.
    """
    return 1 - alpha ** (1 / clusters)
