import numpy as np
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.weightstats import DescrStatsW

from persona_test.core.errors import InputError
from persona_test.stats import similarity

SCALE = (1, 5)


def test_weighted_distance_and_spread_match_scipy_and_statsmodels():
    random = np.random.default_rng(0)
    agent, human = random.integers(2, 5, 80), random.integers(1, 6, 120)
    ours, theirs = random.uniform(0.2, 3, 80), random.uniform(0.2, 3, 120)
    found = similarity(agent, human, scale=SCALE, agent_weights=ours, human_weights=theirs)
    assert found.distance.score == pytest.approx(scipy_stats.wasserstein_distance(agent, human, ours, theirs) / 4)
    assert found.spread_ratio.score == pytest.approx(DescrStatsW(agent, ours).std / DescrStatsW(human, theirs).std)


def test_continuous_answers_match_scipy_within_rounding():
    agent, human = np.random.default_rng(0).beta([[2], [3]], 3, (2, 1500))
    found = similarity(agent, human, scale=(0, 1))
    assert found.distance.score == pytest.approx(scipy_stats.wasserstein_distance(agent, human), abs=0.001)


def test_unordered_options_use_total_variation():
    # Shares 0.5, 0.5, 0 against 0.25, 0.25, 0.5.
    found = similarity("ab" * 100, "abcc" * 50, ordered=False)
    assert (found.distance.score, found.spread_ratio, found.verdict) == (0.5, None, "fail")


def test_equal_means_with_half_the_spread_fail():
    found = similarity([2.5, 3.5] * 200, [2, 4] * 200, scale=(0, 10))
    assert found.distance.high < 0.1
    assert (found.spread_ratio.score, found.verdict) == (pytest.approx(0.5), "fail")


@pytest.mark.parametrize(("people", "verdict"), [(1, "inconclusive"), (10, "inconclusive"), (400, "pass")])
@pytest.mark.parametrize("answers", [(1, 2, 3, 4, 5), (3,)])
def test_a_perfect_copy_passes_only_with_enough_people(people, verdict, answers):
    sample, units = np.resize(answers, people), range(people)
    assert similarity(sample, sample, scale=SCALE, agent_units=units, human_units=units).verdict == verdict


def test_two_people_cannot_fail_an_agent():
    assert similarity([1, 1], [5, 5], scale=SCALE).verdict == "inconclusive"


def test_many_answers_from_a_few_discussions_count_as_few():
    answers = [1, 2, 3, 4, 5] * 200
    assert similarity(answers, answers, scale=SCALE).verdict == "pass"
    assert similarity(answers, answers, scale=SCALE, agent_units=[0, 1, 2, 3] * 250).verdict == "inconclusive"


def test_people_without_weight_do_not_count():
    answers, weights = "ab" * 200, [1] * 4 + [0] * 396
    assert similarity(answers, answers, ordered=False, human_weights=weights).verdict == "inconclusive"


def test_a_wild_answer_does_not_shrink_the_distance():
    assert similarity([5] * 99 + [1000], [1, 5] * 50).distance.score > 0.5


def test_the_seed_decides_the_resamples():
    first, again, other = (similarity([1, 2, 4] * 20, [1, 3, 5] * 20, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agent": []}, "needs answers"),
        ({"human": [3, 3]}, "scale="),
        ({"scale": (1, 2)}, "from 1 to 2"),
        ({"agent_weights": [0, 0]}, "all zero"),
        ({"agent_weights": [1, -1]}, "agent_weights"),
        ({"margin": 10}, "margin"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        similarity(**{"agent": [1, 3], "human": [1, 5], **arguments})
