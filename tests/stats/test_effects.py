import numpy as np
import pytest
from scipy import stats as reference

from persona_test.stats import Arms, Sample, tetrachoric, treatment_effect


def effect_of(treated, control, **options):
    """Each arm has a row for each person, with their answer and their agent's."""
    both, is_treated = np.vstack([treated, control]), np.arange(len(treated) + len(control)) < len(treated)
    sides = (Arms(np.where(is_treated, side, np.nan), np.where(is_treated, np.nan, side)) for side in both.T)
    return treatment_effect(Sample(np.ones(len(both)), np.arange(len(both))), *sides, **options)


def test_a_difference_is_corrected_for_the_number_of_comparisons():
    treated, control = np.random.default_rng(0).normal(size=(2, 100, 2))
    treated[:, 1] += 0.5 - (treated - control).mean(axis=0) @ [-1, 1]
    verdicts = [effect_of(treated + 1, control, comparisons=count).verdict for count in (1, 40)]
    assert verdicts == ["exaggerated", "cannot tell"]


def test_the_intervals_are_welchs():
    random = np.random.default_rng(0)
    treated, control = random.normal(size=(30, 2)), 2 * random.normal(size=(18, 2))
    effect = effect_of(treated, control)
    for found, weights in zip(effect, ([1, 0], [0, 1], [-1, 1]), strict=False):
        expected = reference.ttest_ind(treated @ weights, control @ weights, equal_var=False).confidence_interval()
        assert found.interval()[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("people", "verdict"), [(4, "cannot tell"), (12, "cannot tell"), (40, "matches")])
def test_a_few_identical_answers_prove_nothing(people, verdict):
    arms = ([(n % 4 + shift, n % 4 + shift) for n in range(people)] for shift in (1, 0))
    assert effect_of(*arms).verdict == verdict


@pytest.mark.parametrize("correlation", [-0.6, 0, 0.35, 0.95])
def test_tetrachoric_recovers_a_bivariate_normal(correlation):
    both = reference.multivariate_normal(cov=[[1, correlation], [correlation, 1]]).cdf([0.3, -0.5])
    first, second = reference.norm.cdf([0.3, -0.5])
    shares = both, first - both, second - both, 1 - first - second + both
    assert tetrachoric(*(round(1e7 * share) for share in shares)) == pytest.approx(correlation, abs=1e-3)
