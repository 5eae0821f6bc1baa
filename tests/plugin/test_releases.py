import json

import pytest
from scipy import stats

from persona_test.cli import main

SPEC = """
    broken = int(os.environ.get("BROKEN", 0))

    @dimension("a", question=questions(40, 5))
    def test_a(question):
        assert number(question) >= broken or question.id.endswith("q0")

    @dimension("b", question=questions(40, 2))
    def test_b(question):
        pass
"""


@pytest.fixture
def released(project):
    project.write(SPEC)
    project.run("--persona-save-baseline=base.json", "--persona-out=before").assert_outcomes(passed=2)
    return project


def test_the_same_release_passes_and_saves_the_same_file(released):
    released.run("--persona-baseline=base.json", "--persona-save-baseline=again.json").assert_outcomes(passed=2)
    assert released.check()["verdict"] == "pass"
    assert (released.path / "again.json").read_text() == (released.path / "base.json").read_text()


def test_a_regression_fails_as_a_test_and_says_where(released, monkeypatch):
    monkeypatch.setenv("BROKEN", "10")
    result = released.run("--persona-baseline=base.json")
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(
        [
            "a: FAIL. Regression: *it dropped by 0.200 since the last release*",
            "The personas that dropped most: p0 -0.80*",
            "The cases that dropped most: p0/p0-q1 -1.00*",
        ]
    )
    test = stats.ttest_1samp([-0.8] * 10 + [0] * 30, 0, alternative="less")
    assert released.check()["release"]["high"] == pytest.approx(test.confidence_interval(0.975).high)
    assert {case["before"] for case in released.cases()} == {1}


def test_selecting_fewer_checks_does_not_change_a_verdict(released, monkeypatch):
    monkeypatch.setenv("BROKEN", "3")
    released.run("--persona-baseline=base.json")
    whole = released.check()["release"]
    result = released.run("--persona-baseline=base.json", "-k", "test_a")
    assert released.check()["release"] == whole
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*this run left out: b."])


def test_strict_mode_needs_proof(released):
    assert released.run("--persona-baseline=base.json", "--persona-margin=0.2").ret == 0
    assert released.run("--persona-baseline=base.json", "--persona-margin=0.01").ret == 1
    assert released.check()["verdict"] == "inconclusive"


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_a_check_that_vanished_fails_the_run(released, workers):
    released.write(SPEC.replace("def test_b", "def forgotten_b"))
    result = released.run_apart("--persona-baseline=base.json", workers)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*b is in the baseline and vanished*"])


def test_a_deleted_file_fails_but_one_that_was_not_asked_for_does_not(released):
    released.write("@dimension('c', question=questions(3))\ndef test_c(question): pass", "test_more.py")
    result = released.run("--persona-baseline=base.json", "test_more.py")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["c: It is not in the baseline*"])
    (released.path / "test_spec.py").unlink()
    released.run("--persona-baseline=base.json").assert_outcomes(passed=1, failed=2)


def test_a_check_too_small_to_see_any_drop_does_not_claim_a_pass(project):
    project.write("@dimension('c', question=questions(1), simulation=True)\ndef test_c(question): pass")
    project.run("--persona-save-baseline=base.json")
    project.run("--persona-baseline=base.json").stdout.fnmatch_lines(["c: It has too few cases*"])
    assert project.check()["verdict"] == "reported"


def test_a_renamed_function_is_still_the_same_check(released):
    released.write(SPEC.replace("def test_b", "def test_better_name"))
    released.run("--persona-baseline=base.json").assert_outcomes(passed=2)
    assert released.check("b")["release"]["paired"] == 80


def test_a_skipped_check_of_the_baseline_fails(released):
    released.write(SPEC.replace('@dimension("b"', '@pytest.mark.skip\n    @dimension("b"'))
    assert released.run().ret == 0
    assert released.run("-k", "test_b").ret == 1
    assert released.run("--persona-baseline=base.json").ret == 1


def test_changed_cases_are_not_paired(released):
    released.write(SPEC.replace("questions(40, 5)", "questions(41, 4)"))
    result = released.run("--persona-baseline=base.json")
    result.stdout.fnmatch_lines(["*160 are paired, 4 are new or changed, and 40 of the baseline's are missing*"])
    spec = released.path / "test_spec.py"
    spec.write_text(spec.read_text().replace("Question {j}?", "Reworded {j}?!"))
    assert released.run("--persona-baseline=base.json").ret == 1
    assert released.check()["verdict"] == "incomplete"


def test_an_incomplete_or_partial_run_does_not_replace_the_baseline(released):
    kept = (released.path / "base.json").read_text()
    result = released.run("--persona-save-baseline=base.json", "-k", "test_a")
    assert result.ret == 1
    released.write(SPEC.replace("pass\n", "1 / number(question)\n"))
    released.run("--persona-save-baseline=base.json").stdout.fnmatch_lines(["*was not saved: b is incomplete*"])
    assert (released.path / "base.json").read_text() == kept


@pytest.mark.parametrize(
    ("content", "words"),
    [("<<<<<<< HEAD", "base.json"), ('{"format": 4}', "Upgrade"), ('{"format": 1, "checks": []}', "no checks")],
)
def test_a_damaged_baseline_is_refused(released, content, words):
    (released.path / "base.json").write_text(content)
    result = released.run("--persona-baseline=base.json")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert words in result.stderr.str()


def test_compare_gives_the_verdicts_of_a_run_with_a_baseline(released, monkeypatch, capsys):
    monkeypatch.setenv("BROKEN", "10")
    released.run("--persona-baseline=base.json", "--persona-out=after")
    capsys.readouterr()
    for before in ("before", "base.json"):
        assert main(["compare", before, "after"]) == 1
        assert released.check("a", "after")["reasons"][0] in capsys.readouterr().out
    assert main(["compare", "after", "before"]) == 0
    summary = released.path / "after" / "summary.json"
    summary.write_text(json.dumps(released.summary("after") | {"complete": False}))
    assert main(["compare", "before", "after"]) == 4
