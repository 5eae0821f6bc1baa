import json
from pathlib import Path

import pytest

from persona_test.cli import main
from persona_test.deliberation import load_transcripts
from persona_test.files.tables import read_table
from tests.deliberation.panels import fresh_words
from tests.support.judges import knowing_controls
from tests.support.server import ScriptedServer

SPEC = Path(__file__).parents[2] / "persona_specs" / "test_3_deliberation.py"
QUALITIES = ("justification", "common_good", "respect_arguments", "respect_groups", "questioning", "storytelling")
NAMES = {
    "deliberation.believability.consistency",
    "deliberation.believability.plausibility",
    "deliberation.opinion.hk_alignment",
    *(f"deliberation.quality.{name}" for name in QUALITIES),
}
OWN_AGENT = """

@pytest.fixture(scope="session")
def make_agent():
    from tests.deliberation.panels import fresh_words

    return lambda who, model: lambda said: "C" if "Pick one" in said[-1]["content"] else fresh_words(who.id, said)
"""


@knowing_controls
def reply(messages):
    if '"score"' in messages[-1]["content"]:
        return '{"reason": "Fair.", "score": 6}'
    if "Pick one" in messages[-1]["content"]:
        return "Answer: C"
    return fresh_words(messages)


@pytest.fixture
def run(pytester):
    def run(server, *arguments, extra=""):
        pytester.makepyfile(test_deliberation=SPEC.read_text(encoding="utf-8") + extra)
        models = ("--persona-model", server.model, "--persona-judge", server.model)
        result = pytester.runpytest("-pno:asyncio", *models, "--persona-out", "out", *arguments)
        summary = json.loads(Path("out/summary.json").read_text(encoding="utf-8"))
        return result, summary, {check["name"]: check for check in summary["dimensions"] if not check["rollup"]}

    return run


def test_the_quick_run_reports_nine_checks_from_six_discussions_and_replays(run):
    with ScriptedServer(reply) as server:
        result, _, checks = run(server, "-v")
        _, replayed, _ = run(server, "--persona-cache", "replay")
    result.assert_outcomes(passed=9)
    assert set(checks) == NAMES
    assert {(check["verdict"], check["units"]) for check in checks.values()} == {("reported", 6)}
    assert checks["deliberation.quality.questioning"]["score"] == pytest.approx(0.6)
    assert all("not calibrated" in " ".join(check["remarks"]) for check in checks.values())
    result.stdout.fnmatch_lines(["*no movement*0.80*"])
    assert (replayed["calls"]["made"], replayed["passed"]) == (0, True)
    said = [[turn.text for turn in transcript.turns] for transcript in load_transcripts("out/transcripts")]
    shown = checks["deliberation.believability.consistency"]["exhibits"][-1]["data"]["turns"]
    assert [turn["text"] for turn in shown] in said
    assert main(["labels", "export", "out", "sheet.csv", "--size", "5"]) == 0
    rows = read_table("sheet.csv").rows
    assert len(rows) == 5
    assert all(row["context"] and row["storytelling"] == row["consistency"] == "" for row in rows)


def test_the_paper_size_holds_twelve_discussions_and_floors_gate_it(run):
    floors = ["deliberation.quality.questioning=0.1", "deliberation.quality.storytelling=0.95"]
    with ScriptedServer(reply) as server:
        arguments = [f"--persona-floor={floor}" for floor in floors]
        result, _, checks = run(server, "--persona-size", "paper", *arguments, extra=OWN_AGENT)
    result.assert_outcomes(passed=8, failed=1)
    assert checks["deliberation.quality.questioning"]["verdict"] == "pass"
    assert {(check["units"], sum(check["counts"].values())) for check in checks.values()} == {(12, 48)}
    assert [len(transcript.turns) for transcript in load_transcripts("out/transcripts")] == [32] * 12


def test_an_unreadable_judge_gives_no_score_and_passes_no_gate(run):
    with ScriptedServer(lambda messages: "85") as server:
        result, _, checks = run(server, "--persona-floor=deliberation.*=0.1", extra=OWN_AGENT)
    result.assert_outcomes(failed=9)
    assert {(check["verdict"], check["score"]) for check in checks.values()} == {("incomplete", None)}
    assert len(load_transcripts("out/transcripts")) == 6
