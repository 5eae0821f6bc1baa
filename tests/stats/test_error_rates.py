"""benchmarks/error_rates.py, with fewer runs.

A setting by itself is too noisy to hold to its target, so each part's settings are also held to it together.
"""

import math
import runpy
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pytest

benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "error_rates.py"))
RUNS = {"coverage": 100, "false_alarms": 15, "regression": 40, "collapse": 40, "small_checks": 30}


def pooled(rates, runs):
    """The mean of the rates that share a target, and the number of runs behind it."""
    groups = defaultdict(list)
    for rate in rates:
        groups[rate.at_least, rate.at_most].append(rate.value)
    for (at_least, at_most), values in groups.items():
        yield benchmark["Rate"]("pooled", fmean(values), at_least, at_most), runs * len(values)


@pytest.mark.parametrize("part", benchmark["PARTS"])
def test_rates_reach_their_targets(part):
    runs = RUNS.get(part, 100)
    rates = list(benchmark["measure"](part, runs=runs, seed=0))
    assert any(rate.target for rate in rates)
    for rate, total in pooled(rates, runs):
        # From a thousand runs on, the target itself must be met.
        assert rate.holds(math.inf if total >= 1000 else total), rate
    assert [rate for rate in rates if not rate.holds(runs / 4)] == []


def test_a_missed_target_is_noticed():
    rate = benchmark["Rate"]
    assert not rate("coverage", 0.935, at_least=0.94).holds(math.inf)
    assert not rate("false alarms", 0.055, at_most=0.05).holds(math.inf)
    assert not rate("false alarms", 0.07, at_most=0.05).holds(1000)
