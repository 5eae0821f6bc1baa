import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import proportion_confint

from persona_test import stats
from persona_test.core.errors import InputError
from persona_test.stats._quantiles import fisher_test
from persona_test.stats.regression import (
    PairedCase,
    compare,
    extra_samples_for_baseline,
    extra_samples_for_comparison,
    vital_sign_jumped,
)


def paired(before, after, **fields):
    rows = enumerate(zip(before, after, strict=True))
    return [PairedCase("mara", case, case, old, [new], **fields) for case, (old, new) in rows]


@pytest.mark.parametrize("table", [(5, 5, 0, 48), (43, 48, 20, 48), (3, 10, 7, 10), (0, 4, 0, 4), (600, 999, 550, 999)])
def test_fishers_test_agrees_with_scipy(table):
    hits, trials, other_hits, other_trials = table
    expected = fisher_exact([[hits, trials - hits], [other_hits, other_trials - other_hits]], "greater").pvalue
    assert fisher_test(*table) == pytest.approx(expected)


@pytest.mark.parametrize("checks", [1, 25])
def test_every_deterministic_net_drop_of_a_half_is_a_regression(checks):
    for size in range(2, 13):
        for fell, rose in itertools.product(range(size + 1), repeat=2):
            if (same := size - fell - rose) >= 0 and fell - rose >= size / 2:
                cases = paired([1] * fell + [0] * rose + [1] * same, [0] * fell + [1] * rose + [1] * same)
                assert compare(cases, checks=checks).drops


SCORES = st.lists(st.tuples(*[st.sampled_from([0, 0.25, 0.5, 0.9, 1])] * 2), min_size=1, max_size=30)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(SCORES, st.integers(1, 25))
def test_the_detectable_drop_agrees_with_the_verdict_and_a_tolerance_holds(scores, checks):
    cases = paired(*zip(*scores, strict=True))
    found = compare(cases, checks=checks, graded=True)
    if found.change < 0 and found.detectable < 1:
        assert (found.detectable <= -found.change) == bool(found.drops)
    tolerated = compare(cases, checks=checks, tolerance=max(old - new for old, new in scores))
    assert not tolerated.drops and not tolerated.suspicious


@pytest.mark.parametrize(("size", "checks"), list(itertools.product((2, 6, 12, 40), (1, 25))))
@pytest.mark.parametrize("graded", [False, True])
def test_the_drop_that_an_identical_rerun_states_is_then_found(size, checks, graded):
    before = np.full(size, 0.9 if graded else 1.0)
    stated = compare(paired(before, before), checks=checks, graded=graded).detectable
    after = before - stated - 1e-6 if graded else 1.0 * (np.arange(size) >= stated * size)
    assert compare(paired(before, after), checks=checks, graded=graded).drops


def test_an_unlucky_first_sample_is_overruled_by_the_extra_ones():
    coin = [1, 0] * 12
    assert compare(paired([1, 1], [0, 0])).drops
    found = compare(paired([1, 1], [0, 0], extra_before=coin, extra_after=coin))
    assert not found.drops and not found.suspicious


def test_extra_samples_are_drawn_only_where_they_can_matter():
    assert extra_samples_for_baseline([1] * 6) == [7] * 6
    assert extra_samples_for_baseline([30, 30]) == [0, 0]
    assert not any(extra_samples_for_baseline([1] * 11))
    saved = {"extra_before": [1] * 7}
    assert not any(extra_samples_for_comparison(paired([1] * 6, [1] * 6, **saved)))
    assert extra_samples_for_comparison(paired([1] * 6, [1, 1, 1, 0, 0, 0], **saved)) == [1] * 6
    assert not any(extra_samples_for_comparison(paired([1] * 6, [0] * 6, extra_after=[0] * 7, **saved)))
    assert not any(extra_samples_for_comparison(paired([1] * 60, [0] * 60)))


@pytest.mark.parametrize(
    ("before", "now", "cases", "jumped"),
    [
        *[(0, cases, cases, True) for cases in (2, 6, 20)],
        (0, 20, 100, True),
        (1, 6, 6, True),
        (0, 1, 1, False),
        (0, 1, 2, False),
        (0, 2, 6, False),
        (10, 20, 100, False),
        (20, 0, 20, False),
    ],
)
def test_a_vital_sign(before, now, cases, jumped):
    assert vital_sign_jumped((before, cases), (now, cases), checks=25) == jumped


def test_repeats_count_as_samples_of_fixed_cases():
    found = stats.case_interval([1] * 27 + [0] * 3, [0, 1, 2] * 10)
    assert found == pytest.approx((0.9, *proportion_confint(27, 30, method="beta")))
    assert stats.case_interval([1, 1, 1, 0], "aaab").score == 0.5


def test_weights_give_the_weighted_mean_at_kishs_sample_size():
    scores, weights = [1] * 900 + [0] * 100, np.array([1 / 9] * 900 + [9] * 100)
    size = weights.sum() ** 2 / (weights**2).sum()
    expected = (0.1, *proportion_confint(0.1 * size, size, method="beta"))
    assert stats.case_interval(scores, weights=weights) == pytest.approx(expected)
    assert stats.mean_interval(scores, range(1000), weights=weights) == pytest.approx(expected, abs=0.002)
    change = stats.paired_difference(np.array(scores) - 1, range(1000), weights=weights)
    assert change.mean == pytest.approx(-0.9) and change.high < -0.7


def test_equal_weights_change_nothing_and_a_weight_of_0_leaves_a_case_out():
    scores, units = [1, 0, 0.5, 1, 0.2, 0.9], "aabbcd"
    for function in (stats.mean_interval, stats.case_interval):
        assert function(scores, units, weights=[3] * 6) == pytest.approx(function(scores, units))
        assert function(scores, units, weights=[1] * 5 + [0]) == pytest.approx(function(scores[:5], units[:5]))
        with pytest.raises(InputError, match="must not be negative"):
            function(scores, units, weights=[1] * 5 + [-1])
