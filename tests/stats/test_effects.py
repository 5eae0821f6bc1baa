import numpy as np
import pytest
from scipy import stats as reference

from persona_test.stats import Pair, tetrachoric, treatment_effect


def test_the_intervals_are_welchs():
    random = np.random.default_rng(0)
    treated, control = random.normal(size=(30, 2)), 2 * random.normal(size=(18, 2))
    effect = treatment_effect(*([Pair(*row) for row in arm] for arm in (treated, control)))
    for found, weights in zip(effect, ([1, 0], [0, 1], [-1, 1]), strict=False):
        expected = reference.ttest_ind(treated @ weights, control @ weights, equal_var=False).confidence_interval()
        assert (found.low, found.high) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("people", "verdict"), [(4, "cannot tell"), (12, "cannot tell"), (40, "matches")])
def test_a_few_identical_answers_prove_nothing(people, verdict):
    arms = ([Pair(n % 4 + shift, n % 4 + shift) for n in range(people)] for shift in (1, 0))
    assert treatment_effect(*arms).verdict == verdict


@pytest.mark.parametrize("correlation", [-0.6, 0, 0.35, 0.95])
def test_tetrachoric_recovers_a_bivariate_normal(correlation):
    both = reference.multivariate_normal(cov=[[1, correlation], [correlation, 1]]).cdf([0.3, -0.5])
    first, second = reference.norm.cdf([0.3, -0.5])
    shares = both, first - both, second - both, 1 - first - second + both
    assert tetrachoric(*(round(1e7 * share) for share in shares)) == pytest.approx(correlation, abs=1e-3)
