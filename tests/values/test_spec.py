import json
from pathlib import Path

import numpy as np
import pytest

from persona_test.models import Embedder
from tests.support.server import ScriptedServer
from tests.support.townsperson import answering

SPEC = Path(__file__).parents[2] / "persona_specs" / "test_4_values.py"
CHECKS = ("goal_alignment", "goal_consistency", "questionnaire", "human_likeness", "variety", "needs")
OWN_AGENT = """
import pytest

@pytest.fixture
def make_agent():
    return lambda persona, model: lambda messages: model([{"role": "system", "content": persona.profile}, *messages])
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setattr(Embedder, "embed_tokens", lambda self, texts, layer: [np.eye(3) for _ in texts])
    pytester.makepyfile(test_values=SPEC.read_text(encoding="utf-8"))

    def run(server, *options):
        result = pytester.runpytest("--persona-model", server.model, "--persona-judge", server.model, *options)
        summary = json.loads((pytester.path / "persona-results" / "summary.json").read_text(encoding="utf-8"))
        checks = {entry["name"].removeprefix("values."): entry for entry in summary["dimensions"]}
        return result.ret, {name: checks[name] for name in CHECKS if name in checks}

    return run


def test_a_function_agent_gets_all_six_scores_and_a_replay_the_same(run, pytester, monkeypatch):
    pytester.makeconftest(OWN_AGENT)
    with ScriptedServer(answering(lambda prompt: None)) as server:
        code, checks = run(server)
        monkeypatch.delattr(Embedder, "embed_tokens")
        _, replayed = run(server, "--persona-cache", "replay")
    assert code == 0
    assert [check["verdict"] for check in checks.values()] == ["pass", *["reported"] * 5]
    # The scripted encoder finds all goals alike, whatever their value, which earns nothing.
    assert [checks[name]["score"] for name in CHECKS if name != "variety"] == [1, 0, 1, 0.75, 1]
    assert [check["score"] for check in replayed.values()] == [check["score"] for check in checks.values()]


def test_an_agent_that_says_nothing_scores_zero_and_fails_each_gate(run):
    with ScriptedServer(answering(lambda prompt: None if '"reason"' in prompt else "")) as server:
        code, checks = run(server)
        ungated, _ = run(server, "-k", "sleep")
        gated, _ = run(server, "-k", "sleep", "--persona-floor", "values.needs=0.5")
    assert [(check["verdict"], check["score"]) for check in checks.values()] == [("fail", 0), *[("reported", 0)] * 5]
    assert "36 hours have no readable action" in " ".join(checks["needs"]["remarks"])
    assert (code, ungated, gated) == (1, 0, 1)
