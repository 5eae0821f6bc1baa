"""Records and baselines of every format must open in every release. Never regenerate these samples."""

import shutil
from pathlib import Path

import pytest

from persona_test import InputError
from persona_test.cli import main
from persona_test.runs import load_record
from tests.support.project import Project

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(params=["v1", "v2", "v3"])
def project(pytester, request):
    shutil.copytree(SAMPLES / request.param / "runs", pytester.path, dirs_exist_ok=True)
    return Project(pytester)


def test_a_record_opens_whole_and_gives_a_report(project):
    record = load_record("record")
    assert [case["outcome"] for case in record.cases()].count("pass") == 3
    assert record.summary["dimensions"][0]["score"] == 0.75
    assert main(["report", "record"]) == 0
    assert main(["compare", "baseline.json", "record"]) == 0


def test_shards_merge(project):
    assert main(["merge", "shard-1", "shard-2"]) == 0
    assert project.check()["score"] == 0.75
    assert project.check()["figures"]


def test_a_baseline_pairs_with_the_cases_it_was_saved_from(project):
    project.run("spec.py", "--persona-baseline=baseline.json").assert_outcomes(passed=1)
    assert (project.check()["release"]["paired"], project.check()["release"]["change"]) == (4, 0)


def test_a_newer_record_is_refused(project):
    (project.path / "record" / "summary.json").write_text('{"format": 4}')
    with pytest.raises(InputError, match="Upgrade"):
        load_record("record")


def test_the_prompts_and_conversations_of_format_3_still_explain_a_blocked_release(capsys):
    folder = SAMPLES / "v3" / "blocked"
    assert main(["compare", str(folder / "baseline.json"), str(folder / "record")]) == 1
    output = capsys.readouterr().out
    assert 'This line left the system prompt: "Never say that you are an AI' in output
    assert "The history is now cut at 5 messages" in output
    assert "before: 'Ida, unless you lied to me.'" in output
    assert all(
        case["sent"]["system_prompts"][0].startswith("You are") for case in load_record(folder / "record").cases()
    )
