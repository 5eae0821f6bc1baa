"""benchmarks/survey_error_rates.py, with fewer runs."""

import runpy
from pathlib import Path

import numpy as np
import pytest

benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "survey_error_rates.py"))


@pytest.mark.parametrize(("part", "runs"), [("effects", 80), ("similar", 10), ("corrected", 80), ("plans", 40)])
def test_rates_reach_their_targets(part, runs):
    rates = list(benchmark["PARTS"][part](np.random.default_rng(0), runs))
    assert rates
    # Among so many rates, some are two standard errors out by chance. Four are allowed.
    assert [rate for rate in rates if not rate.holds(runs / 4)] == []


def test_each_invalid_agent_fails_and_the_other_half_of_the_people_does_not(shared_data):
    rates = list(benchmark["invalid"](np.random.default_rng(0), 1, shared_data))
    assert [rate.value for rate in rates] == [0, 1, 1, 1, 1, 0, 1]
