"""The sizes that `plan` gives. benchmarks/survey_error_rates.py runs each test at its planned size."""

import re

import pytest
from scipy.stats import binom
from statsmodels.stats.power import TTestIndPower

from persona_test.cli import main
from persona_test.stats import mean_interval


def sizes(capsys, *options):
    assert main(["plan", *options]) == 0
    return [int(size) for size in re.findall(r"needs? (\d+) pe", capsys.readouterr().out)]


@pytest.mark.parametrize("power", [0.5, 0.8, 0.95])
def test_a_threshold_is_passed_with_the_stated_power(capsys, power):
    (size,) = sizes(capsys, "--floor=0.7", "--expect=0.8", f"--power={power}")
    intervals = (
        (hits, mean_interval([1] * hits + [0] * (size - hits), range(size))) for hits in range(size // 2, size)
    )
    fewest = next(hits for hits, interval in intervals if interval.low >= 0.7)
    assert power <= binom.sf(fewest - 1, size, 0.8) < power + 0.08


def test_an_effect_is_sized_as_statsmodels_does_and_agents_save_people(capsys):
    alone, corrected, match = sizes(capsys, "--effect=0.3", "--power=0.9", "--agents=2000", "--correlation=0.7")
    assert alone == pytest.approx(TTestIndPower().solve_power(0.3, alpha=0.05, power=0.9), abs=1.5)
    assert (1 - 0.7**2) * alone < corrected < 0.7 * alone < match


def test_agents_that_are_noise_save_nobody(capsys):
    alone, corrected = sizes(capsys, "--precision=0.2", "--agents=2000")
    assert 1.96**2 / 0.2**2 < alone <= corrected < 1.05 * alone


def test_similarity_needs_more_people_for_more_items_or_power(capsys):
    one, many, surer = (sizes(capsys, "--similarity", *more)[0] for more in ([], ["--items=10"], ["--power=0.95"]))
    assert one < surer < many


@pytest.mark.parametrize(
    "options", [["--effect=0"], ["--agents=9"], ["--similarity", "--shares=1"], ["--floor=.5", "--power=1"]]
)
def test_a_plan_that_cannot_be_made_is_refused(capsys, options):
    assert main(["plan", *options]) == 4
    assert "--" in capsys.readouterr().err
