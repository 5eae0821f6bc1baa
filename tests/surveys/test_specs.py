"""The default survey spec and the example, run by pytest as a user would."""

import json
import re
import shutil
from pathlib import Path

import pyreadstat  # noqa: F401 (compiled, so it must be loaded before a run in this process)
import pytest

from tests.support.server import ScriptedServer

ROOT = Path(__file__).parents[2]


def partisan(messages):
    """Votes by the party in its profile, and calls everyone moderate."""
    wanted = "Bob Dole" if "Republican" in messages[0]["content"] else "Bill Clinton"
    return "Answer: " + re.search(rf"^([A-Z])\. ({wanted}|Moderate)", messages[-1]["content"], re.MULTILINE)[1]


def run(pytester, *arguments):
    result = pytester.runpytest("-p", "no:asyncio", "--persona-out", "out", *arguments)
    summary = json.loads((pytester.path / "out" / "summary.json").read_text(encoding="utf-8"))
    return result.ret, {entry["name"]: entry for entry in summary["dimensions"]}


@pytest.fixture
def spec(pytester):
    shutil.copy(ROOT / "persona_specs" / "test_1_survey.py", pytester.path)
    with ScriptedServer(partisan) as server:
        yield server


def test_the_spec_gates_the_vote_and_reports_the_rest(pytester, spec):
    status, checks = run(pytester, "--persona-model", spec.model)
    assert status == 0
    names = [f"survey.{name}" for name in ("vote", "ideology", "placement", "similarity")]
    assert [checks[name]["verdict"] for name in names] == ["pass", "reported", "reported", "reported"]
    assert [checks[name]["units"] for name in names] == [150, 8, 8, 150]
    for name in names[:3]:
        assert {one["name"] for one in checks[name]["baselines"]} == {"chance", "commonest", "commonest:party"}
    similarity = checks["survey.similarity"]
    assert similarity["calls"]["made"] == 0
    assert similarity["score"] == pytest.approx(1 - similarity["figures"][0]["value"], abs=1e-5)
    (chance,) = similarity["baselines"]
    assert (chance["name"], chance["score"]) == ("chance", pytest.approx(1 - similarity["figures"][0]["shuffled"]))
    assert chance["gain"] == pytest.approx(similarity["score"] - chance["score"], abs=1e-5)
    assert len(spec.requests) == 150 + 8 + 16


def test_the_spec_fails_when_the_personas_are_shuffled(pytester, spec):
    status, checks = run(pytester, "--persona-model", spec.model, "--persona-fault", "swapped", "-k", "votes_as")
    assert status == 1
    assert checks["survey.vote"]["verdict"] in ("fail", "inconclusive")


@pytest.fixture
def example(pytester):
    shutil.copytree(ROOT / "examples" / "survey", pytester.path / "town", ignore=shutil.ignore_patterns("__pycache__"))


def test_the_example_passes(pytester, example):
    status, checks = run(pytester)
    assert (status, checks["town.answers"]["verdict"], checks["town.similarity"]["verdict"]) == (0, "pass", "pass")
    figures = {figure["name"]: figure for figure in checks["town.answers"]["figures"]}
    assert figures["normalised accuracy"]["shuffled"] < figures["normalised accuracy"]["low"]
    assert figures["gaps by district"]["low"] < 1 < figures["gaps by district"]["high"]


def test_the_similarity_gate_fails_an_agent_that_answers_by_position(pytester, example):
    status, checks = run(pytester, "--persona-fault", "first-option", "-k", "distributed")
    assert (status, checks["town.similarity"]["verdict"]) == (1, "fail")


def test_the_pew_example_reports_every_kind_of_figure(pytester, example, shared_data, monkeypatch):
    monkeypatch.setenv("PERSONA_TEST_DATA", str(shared_data))
    with ScriptedServer(lambda messages: "Answer: A") as server:
        status, checks = run(pytester, "town/pew_wave_26.py", "--persona-model", server.model)
    assert (status, checks["survey.pew"]["units"]) == (0, 20)
    names = {figure["name"] for figure in checks["survey.pew"]["figures"]}
    assert names >= {
        "accuracy",
        "distance",
        "spread ratio",
        "error in gaps by party",
        "error in correlations",
        "extreme answers",
    }
