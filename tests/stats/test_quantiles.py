import itertools

import pytest
from scipy import stats

from persona_test.stats._quantiles import beta_quantile, binomial_tail, t_quantile

LEVELS = [1e-8, 1e-4, 0.025, 0.3, 0.5, 0.8, 0.975, 1 - 1e-6]
SIZES = [0.02, 0.5, 1, 2, 3.7, 30, 944, 38_000, 1e6]


@pytest.mark.parametrize("level", LEVELS)
def test_beta_quantiles_are_scipys(level):
    for a, b in itertools.product(SIZES, SIZES):
        assert beta_quantile(level, a, b) == pytest.approx(stats.beta.ppf(level, a, b), rel=1e-7, abs=1e-12), (a, b)


@pytest.mark.parametrize("level", LEVELS)
def test_t_quantiles_are_scipys(level):
    for freedom in [*SIZES[1:], 1e9, float("inf")]:
        assert t_quantile(level, freedom) == pytest.approx(stats.t.ppf(level, freedom), rel=1e-7), freedom


@pytest.mark.parametrize("chance", [0, 1e-4, 0.05, 0.5, 0.99, 1])
def test_binomial_tails_are_scipys(chance):
    for trials, fraction in itertools.product([1, 6, 100, 20_000], [0, 0.06, 0.5, 1, 2]):
        hits = round(fraction * trials)
        expected = stats.binom.sf(hits - 1, trials, chance)
        assert binomial_tail(hits, trials, chance) == pytest.approx(expected, rel=1e-8, abs=1e-300), (hits, trials)
