import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats as scipy_stats

from persona_test.stats import paired_difference
from persona_test.stats._paired import difference_interval

SIX_CHECKS = 0.05 / 6


def each(change, personas, cases):
    return [change] * personas * cases, list(range(personas)) * cases


def test_the_upper_bound_is_a_t_test_on_persona_means():
    random = np.random.default_rng(0)
    table = -1.0 * (random.random((40, 20)) < random.beta(0.5, 4, (40, 1)))
    found = paired_difference(table.ravel(), np.arange(40).repeat(20), alpha=SIX_CHECKS)
    test = scipy_stats.ttest_1samp(table.mean(axis=1), 0, alternative="less")
    assert found.high == pytest.approx(test.confidence_interval(1 - SIX_CHECKS).high)
    assert (found.mean, found.spread, found.units) == pytest.approx((table.mean(), table.mean(axis=1).std(ddof=1), 40))


def test_the_lower_bound_is_clopper_pearson_for_wins_and_losses():
    wins = scipy_stats.binomtest(22, 30).proportion_ci().low
    assert paired_difference([1] * 22 + [-1] * 8, range(30), alpha=0.025).low == pytest.approx(2 * wins - 1)


def test_the_lower_bound_is_close_to_a_simulated_gaffke_bound():
    gains = [1] * 20 + [0] * 33 + [-1] * 7
    simulated = np.quantile(np.random.default_rng(0).dirichlet(np.ones(61), 40_000) @ [*gains, -1], 0.025)
    assert paired_difference(gains, range(60), alpha=0.025).low == pytest.approx(simulated, abs=0.01)


@pytest.mark.parametrize(("personas", "cases"), [(1, 1), (1, 200), (3, 1), (3, 200)])
def test_a_few_personas_that_all_gain_prove_nothing(personas, cases):
    assert paired_difference(*each(1, personas, cases), alpha=0.025).low < 0
    assert paired_difference(*each(0.5, personas, cases)).low < -0.1


@pytest.mark.parametrize(("personas", "cases"), [(30, 1), (1, 20), (3, 20)])
def test_a_collapse_is_caught_although_it_has_no_variance(personas, cases):
    assert paired_difference(*each(-1, personas, cases), alpha=SIX_CHECKS).high < 0


def test_two_personas_that_each_lose_one_case_are_no_regression():
    assert paired_difference([-1, -1] + [0] * 38, [0, 1] * 20, alpha=SIX_CHECKS).high > 0


@pytest.mark.parametrize("rounding", [0, -1e-16])
def test_an_identical_rerun_is_no_regression_and_is_non_inferior_from_59_personas(rounding):
    few, enough = (paired_difference(*each(rounding, personas, 20)) for personas in (58, 59))
    assert few.high == enough.high == 0
    assert few.low < -0.05 < enough.low


def test_an_identical_rerun_states_a_drop_that_it_would_really_catch():
    differences, units = each(0, 30, 20)
    stated = paired_difference(differences, units, alpha=SIX_CHECKS).detectable
    random = np.random.default_rng(0)
    drops = [-1.0 * (random.random(600) < stated) for _ in range(200)]
    assert 0.7 < np.mean([paired_difference(drop, units, alpha=SIX_CHECKS).high < 0 for drop in drops]) < 0.95


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(st.floats(-1, 1), st.integers(0, 5)), min_size=1, max_size=12))
def test_bounds_are_finite_and_hold_the_mean(cases):
    found = paired_difference(*zip(*cases, strict=True))
    assert -1 <= found.low <= found.mean + 1e-12
    assert found.mean <= found.high <= 1
    assert 0 < found.detectable <= 1


@pytest.mark.parametrize("personas", [2, 10, 40])
def test_the_interval_between_equals_mirrors_and_covers_a_rare_gain(personas):
    """One persona in ten gains everything, so a small sample often shows no difference at all."""
    samples = 1.0 * (np.random.default_rng(0).random((300, personas)) < 0.1)
    intervals = [difference_interval(sample, range(personas)) for sample in samples]
    assert np.mean([low <= 0.1 <= high for _, low, high in intervals]) >= 0.95
    change, low, high = intervals[0]
    assert difference_interval(-samples[0], range(personas)) == pytest.approx((-change, -high, -low))
