import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats
from sklearn.metrics import roc_auc_score

from persona_test.core.errors import InputError
from persona_test.stats import auc, ppi_mean, rank_correlation


@pytest.fixture
def rated():
    random = np.random.default_rng(0)
    human = random.integers(0, 5, 300)
    return (human + random.normal(0, 2, 300)).round(), human


def test_auc_with_ties_matches_scikit_learn_and_the_hanley_mcneil_error(rated):
    judge, human = rated
    found = auc(judge, human >= 2)
    area, positives = roc_auc_score(human >= 2, judge), (human >= 2).sum()
    assert found.score == pytest.approx(area)
    terms = (positives - 1) * (area / (2 - area) - area**2) + (299 - positives) * (2 * area**2 / (1 + area) - area**2)
    error = np.sqrt((area * (1 - area) + terms) / (positives * (300 - positives)))
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_rank_correlation_matches_scipy_and_its_bootstrap(rated):
    def spearman(x, y):
        return scipy_stats.spearmanr(x, y).statistic

    expected = scipy_stats.bootstrap(
        rated, spearman, paired=True, n_resamples=500, method="percentile", random_state=0
    ).confidence_interval
    found = rank_correlation(*rated)
    assert found.score == pytest.approx(spearman(*rated))
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.02)


def test_copies_within_a_unit_add_no_certainty(rated):
    judge, human = rated
    copied = rank_correlation(np.tile(judge, 5), np.tile(human, 5), list(range(300)) * 5)
    assert copied == pytest.approx(rank_correlation(judge, human))


def test_what_cannot_be_measured_is_none():
    assert auc([1, 2], [True, True]) is None
    assert rank_correlation([1, 2, 3], [4, 4, 4]) is None


def test_perfect_agreement_on_four_cases_proves_nothing():
    assert auc([1, 2, 3, 4], [False, False, True, True]).low < 0.5
    assert rank_correlation([1, 2, 3, 4], [1, 2, 3, 4]).low < 0
    assert ppi_mean([1] * 100, [1] * 4 + [None] * 96).low < 0.5


def test_ppi_on_paper():
    # On the labelled cases Y = J / 2, so λ = 0.5 and nothing is left to correct: the estimate is 0.5 × 0.7.
    assert ppi_mean([0.2, 0.6, 1, 1], [0.1, 0.3, None, None]).score == pytest.approx(0.35)
    # A judge that runs against the labels is ignored.
    assert ppi_mean([0.6, 0.2, 1, 1], [0.1, 0.3, None, None]).score == pytest.approx(0.2)


def test_ppi_with_every_label_is_a_t_interval():
    random = np.random.default_rng(0)
    human = random.random(200)
    expected = scipy_stats.ttest_1samp(human, 0).confidence_interval()
    assert ppi_mean(human * 0.5 + 0.4, human.tolist()) == pytest.approx((human.mean(), *expected))


def test_ppi_needs_labels():
    with pytest.raises(InputError, match="No case has a human label"):
        ppi_mean([0.5], [None])


@pytest.mark.parametrize("dtype", ["float64", "Float64", object])
def test_ppi_reads_a_shuffled_or_filtered_series_by_position(dtype):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"judged": random.random(90), "unit": np.arange(90) // 3})
    frame["label"] = (frame.judged > random.random(90)).astype(float).where(frame.index % 2 == 0).astype(dtype)
    frame = frame[frame.unit > 4].sample(frac=1, random_state=0)
    labels = [None if pd.isna(label) else label for label in frame.label]
    assert ppi_mean(frame.judged, frame.label, frame.unit) == ppi_mean(list(frame.judged), labels, list(frame.unit))


def test_ppi_takes_any_scale_and_weights():
    # The agents say 10 too much. Their weighted mean is 45, so that of the people would be 35.
    found = ppi_mean([20, 30, 40, 60], [10, 20, 30, None], weights=[1, 1, 1, 3])
    assert found.low < found.score == pytest.approx(35) != found.high
