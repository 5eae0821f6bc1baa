"""The few distributions that the intervals need. scipy.special imports in less than half the time of scipy.stats."""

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


def unseen_share(units: int, alpha: float) -> float:
    """The largest share of a population that a sample of `units` misses altogether with probability `alpha`.

    A sample without variance says nothing about that share, so no bound is allowed to rule it out.
    """
    return 1 - alpha ** (1 / units)
