"""A quick run of benchmarks/error_rates.py."""

import runpy
from pathlib import Path

import pytest

benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "error_rates.py"))
RUNS = {"coverage": 60, "similar": 30}


@pytest.mark.parametrize("part", benchmark["PARTS"])
def test_rates_reach_their_targets(part):
    runs = RUNS.get(part, 100)
    rates = list(benchmark["measure"](part, runs=runs, seed=0))
    assert any(rate.target for rate in rates)
    assert [rate for rate in rates if not rate.holds(runs)] == []


def test_a_missed_target_is_noticed():
    rate = benchmark["Rate"]
    assert not rate("coverage", 0.88, at_least=0.94).holds(100)
    assert not rate("false alarms", 0.07, at_most=0.05).holds(1000)
