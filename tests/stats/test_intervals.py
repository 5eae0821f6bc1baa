import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats as scipy_stats
from statsmodels.api import OLS
from statsmodels.stats.power import TTestPower
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups

from persona_test.core.errors import InputError
from persona_test.stats import (
    SequentialTest,
    case_interval,
    crossed_interval,
    mean_interval,
    units_for_drop,
    units_for_floor,
)


def korn_graubard(score, variance, cases, units):
    size = min(score * (1 - score) / variance, cases)
    size *= (scipy_stats.t.ppf(0.975, cases - 1) / scipy_stats.t.ppf(0.975, units - 1)) ** 2
    return score, *proportion_confint(score * size, size, method="beta")


@pytest.mark.parametrize(("hits", "cases"), [(0, 1), (0, 12), (7, 20), (20, 20), (713, 1000)])
def test_single_passes_and_fails_get_clopper_pearson(hits, cases):
    scores = [1] * hits + [0] * (cases - hits)
    expected = scipy_stats.binomtest(hits, cases).proportion_ci()
    assert case_interval(scores) == pytest.approx((hits / cases, *expected))
    assert mean_interval(scores, range(cases)) == pytest.approx((hits / cases, *expected), abs=0.01)


def test_uneven_personas_count_equally():
    scores, units = [1, 1, 1, 1, 0, 0, 1, 0, 1, 1], "aaaabbccde"
    # Persona means 1, 0, 0.5, 1, 1: mean 0.7, variance 0.2. Their case counts give 25 / 3.25 effective cases.
    assert mean_interval(scores, units) == pytest.approx(korn_graubard(0.7, 0.2 / 5, 25 / 3.25, 5))


def test_many_cases_do_not_make_up_for_few_personas():
    units = [case % 5 for case in range(5000)]
    assert mean_interval([1] * 5000, units).low == pytest.approx(0.025 ** (1 / 5))
    assert mean_interval([0] * 5000, units).high == pytest.approx(1 - 0.025 ** (1 / 5))
    assert mean_interval([1] * 5000, ["one"] * 5000).low == pytest.approx(0.025)


def test_crossed_variance_is_that_of_statsmodels():
    random = np.random.default_rng(0)
    scores = (
        random.random((30, 12)) < 0.5 + random.uniform(-0.2, 0.2, (30, 1)) + random.uniform(-0.25, 0.25, 12)
    ) * 1.0
    units, items = (axis.ravel() for axis in np.indices(scores.shape))
    variance = cov_cluster_2groups(OLS(scores.ravel(), np.ones(360)).fit(), units, items)[0].item()
    found = crossed_interval(scores.ravel(), units, items)
    assert found == pytest.approx(korn_graubard(scores.mean(), variance, 360, 12))
    assert found.low < mean_interval(scores.ravel(), units).low


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=12))
def test_an_interval_holds_its_score_and_has_width(cases):
    scores, units, items = zip(*cases, strict=True)
    for score, low, high in (
        mean_interval(scores, units),
        crossed_interval(scores, units, items),
        case_interval(scores),
    ):
        assert 0 <= low <= score <= high <= 1
        assert high - low > 0.1
        assert {type(score), type(low), type(high)} == {float}


@pytest.mark.parametrize(
    ("scores", "units", "message"),
    [([], [], "empty"), ([1.5], "a", "from 0 to 1"), ([float("nan")], "a", "nan"), ([1, 1], "a", "`units` has 1")],
)
def test_bad_scores_are_refused(scores, units, message):
    with pytest.raises(InputError, match=message):
        mean_interval(scores, units)


def test_units_for_a_floor():
    assert [units_for_floor(floor) for floor in (0, 0.8, 0.9, 1)] == [1, 17, 36, None]
    assert units_for_floor(0.8, 0.8) is None
    needed = units_for_floor(0.8, 0.9)
    lows = [proportion_confint(0.9 * units, units, method="beta")[0] for units in (needed - 1, needed)]
    assert lows[0] < 0.8 <= lows[1]


@pytest.mark.parametrize(("drop", "spread", "alpha", "power"), [(0.05, 0.12, 0.05 / 6, 0.8), (0.1, 0.3, 0.05, 0.9)])
def test_units_for_a_drop_match_statsmodels(drop, spread, alpha, power):
    exact = TTestPower().solve_power(drop / spread, alpha=alpha, power=power, alternative="larger")
    assert units_for_drop(drop, spread, alpha=alpha, power=power) == pytest.approx(exact, abs=1)


def test_sequential_test_stops_where_the_formula_does():
    # At a floor of 0.5 each 1 multiplies a stake's wealth by 1 + stake. The mean passes 40 between 8 and 9 of them.
    wealth = [np.mean([(1 + stake) ** wins for stake in (0.05, 0.1, 0.2, 0.4, 0.8)]) for wins in (8, 9)]
    assert wealth[0] < 40 < wealth[1]
    for score, verdict in ((1, "pass"), (0, "fail")):
        test = SequentialTest(0.5)
        assert [test.add(score) for _ in range(9)] == [None] * 8 + [verdict]
        assert test.add(1 - score) == verdict


def test_sequential_test_never_shows_a_floor_of_one():
    test = SequentialTest(1)
    assert {test.add(1) for _ in range(1000)} == {None}
    assert test.add(0.99) == "fail"


def test_importing_is_cheap():
    code = "import sys, persona_test.stats, persona_test.surveys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
