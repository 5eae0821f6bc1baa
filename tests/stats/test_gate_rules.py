"""The benchmark applies the gate's rules to the statistics directly, for speed. They must be the gate's own rules."""

import itertools
import runpy
from pathlib import Path

import numpy as np

from persona_test.core.results import CaseResult
from persona_test.runs import Baseline, Check, Measurement, Policy, Releases, SavedCase, SavedCheck, gate

benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "error_rates.py"))


def test_the_gate_decides_as_the_benchmark_does():
    random, seen = np.random.default_rng(0), set()
    check = Check(id="check", name="a", over="personas")
    for personas, change in itertools.product((3, 40), np.linspace(-0.24, 0.08, 20)):
        before, after = benchmark["releases"](random, personas, change)
        if random.random() < 0.3:
            after[:, 0] *= random.random() < 0.5
            after[0] *= random.random() < 0.5
        cases = [
            CaseResult(id=str(case), persona=str(who), unit=str(who), outcome="pass", score=float(score))
            for (who, case), score in np.ndenumerate(after)
        ]
        rows = [SavedCase(str(who), str(case), "", float(score)) for (who, case), score in np.ndenumerate(before)]
        saved = [SavedCheck(name=name, judges=[], cases={row[:3]: row for row in rows}) for name in "abcdef"]
        earlier = Releases(last=Baseline(saved)).baselines_of(check, [check])
        plain, strict = (
            gate(check, Measurement(cases=cases), Policy(margin=m), earlier)["verdict"] for m in (None, 0.05)
        )
        assert (plain == "fail") == benchmark["regressed"](before, after)
        if strict == "pass":
            assert benchmark["difference"](before, after, benchmark["ALPHA"]).low > -0.05
        seen |= {plain, f"strict {strict}"}
    assert seen >= {"pass", "fail", "strict pass", "strict inconclusive"}
