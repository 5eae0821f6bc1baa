from benchmarks.agent_designs import is_green, verdicts
from tests.support.agent_designs import DESIGNS


def test_every_healthy_design_is_green_and_every_broken_twin_is_blocked(tmp_path):
    healthy, broken = verdicts(0, tmp_path)
    assert list(healthy) == list(broken) == list(DESIGNS)
    assert {name: entry["reasons"] for name, entry in healthy.items() if not is_green(entry)} == {}
    assert [name for name, entry in broken.items() if is_green(entry)] == []
