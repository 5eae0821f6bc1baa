"""The few distributions that the intervals need. scipy.special imports in less than half the time of scipy.stats."""

import math
from statistics import NormalDist


def normal_quantile(level: float) -> float:
    return NormalDist().inv_cdf(level)


def t_quantile(level: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, level))


def beta_quantile(level: float, a: float, b: float) -> float:
    from scipy.special import betaincinv

    if a <= 0:
        return 0.0
    if b <= 0:
        return 1.0
    return float(betaincinv(a, b, level))


def binomial_tail(hits: int, trials: int, chance: float) -> float:
    """The probability of at least so many hits."""
    if not hits:
        return 1.0
    from scipy.special import bdtrc

    return float(bdtrc(hits - 1, trials, chance))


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
