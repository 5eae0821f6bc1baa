"""Each of these releases must be blocked by default, with its cause named, after a good one that is green."""

import json

import pytest
from scipy import stats

from persona_test.cli import main

SPEC = """
    from dataclasses import replace

    broken = os.environ.get("BROKEN")

    @dimension("a", question={cases}, {options})
    def test_a(question):
        index = int(question.id.rpartition("q")[2])
        {body}
"""
GATED = "--persona-baseline=base.json"


@pytest.fixture
def release(project, monkeypatch):
    """Saves the good release, sees it pass, and runs the broken one."""

    def release(cases, body, *arguments, options="", more="", run=project.run):
        project.write(SPEC.format(cases=cases, body=body, options=options) + more)
        assert project.run("--persona-save-baseline=base.json").ret == 0
        assert project.run(GATED).ret == 0
        monkeypatch.setenv("BROKEN", "1")
        return run(GATED, *arguments)

    return release


@pytest.mark.parametrize(("personas", "dead"), [(5, 2), (3, 2), (30, 1)])
def test_personas_that_collapse_are_named(project, release, personas, dead):
    result = release(f"questions({personas}, 20)", f"assert index >= 2 and not (broken and number(question) < {dead})")
    assert result.ret == 1
    names = ", ".join(f"Person {n} fell from 0.90 to 0.00" for n in range(dead))
    assert project.check()["reasons"][0].startswith(f"Regression: {names}.")


def test_a_question_that_everyone_now_fails_is_quoted(project, release):
    assert release("questions(5, 20)", "assert not (broken and index == 7)").ret == 1
    assert 'the question "Question 7?" fell from 1.00 to 0.00' in project.check()["reasons"][0]


@pytest.mark.parametrize("cases", ["questions(5)", "questions(1, 5)", "questions(3)"])
def test_a_small_check_that_falls_to_nothing(project, release, cases):
    assert release(cases, "assert not broken").ret == 1
    assert project.check()["verdict"] == "fail"


@pytest.mark.parametrize(("before", "after", "code"), [(0.6, 0.12, 1), (0.5, 0, 1), (0.9, 0.5, 0), (0.3, 0.1, 0)])
def test_a_lone_case_that_loses_most_of_a_middling_score(release, before, after, code):
    body = f"return {after} if broken else {before}"
    assert release("questions(1)", body, options="graded=True, repeats=3").ret == code


def test_a_graded_persona_that_collapses(project, release):
    body = "return 0.1 if broken and number(question) == 1 else 0.8 + index / 100"
    assert release("questions(4, 12)", body, options="graded=True").ret == 1
    assert "Person 1 fell" in project.check()["reasons"][0]


def test_one_case_whose_repeats_collapse(project, release):
    assert release("questions(1, 3)", "assert not (broken and index == 1)", options="repeats=20").ret == 1
    assert '"Question 1?" fell' in project.check()["reasons"][0]


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_many_small_checks_that_all_drop_together(project, release, workers):
    more = """
    @pytest.mark.parametrize("copy", range(12))
    @dimension("b", question=questions(5))
    def test_b(question, copy):
        assert not (broken and number(question) < 2)
    """
    result = release("questions(5)", "pass", workers, more=more, run=project.run_apart)
    result.assert_outcomes(passed=13, failed=1)
    assert "12 of 13 checks dropped together" in project.summary()["problems"][0]


@pytest.mark.parametrize(("kept", "words"), [(2, "Only 2 of the 80 cases"), (65, "would not hold")])
def test_cases_that_skip_where_the_baseline_measured_them(project, release, kept, words):
    assert release("questions(80)", f"broken and number(question) >= {kept} and pytest.skip()").ret == 1
    assert project.check()["verdict"] == "incomplete" and words in project.check()["reasons"][0]


@pytest.mark.parametrize(("kept", "code"), [(4, 1), (50, 1), (76, 0)])
def test_questions_that_were_reworded(project, release, kept, code):
    reworded = "Question(q.id, q.persona, 'New?') if broken and number(q) >= KEPT else q".replace("KEPT", str(kept))
    assert release(f"[{reworded} for q in questions(80)]", "pass").ret == code


EDITS = {
    "a persona's id": (
        "replace(q, id=f'new-{q.id}', persona=replace(q.persona, id='new')) if broken and number(q) == 0 else q",
        "question.persona.id == 'new'",
        "Person 0 fell from 1.00 to 0.00",
    ),
    "a question's text": (
        "replace(q, text='New?') if broken and q.text == 'Question 7?' else q",
        "question.text == 'New?'",
        'the question "New?" fell from 1.00 to 0.00',
    ),
    "a question's id": (
        "replace(q, id=f'new-{q.id}') if broken and q.text == 'Question 7?' else q",
        "question.id.startswith('new')",
        'the question "Question 7?" fell from 1.00 to 0.00',
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_collapse_behind_an_edit_is_blocked_until_it_is_accepted(project, release, edit):
    edited, is_edited, cause = EDITS[edit]
    assert release(f"[{edited} for q in questions(5, 20)]", f"assert not ({is_edited})").ret == 1
    assert project.check()["verdict"] == "incomplete" and cause in project.check()["reasons"][0]
    assert project.run(GATED, "--persona-accept=a").ret == project.run(GATED).ret == 0


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_of_cases_that_always_failed_is_no_collapse(release, edit):
    body = "assert number(question) != 0 and index != 7"
    assert release(f"[{EDITS[edit][0]} for q in questions(5, 20)]", body).ret == 0


@pytest.mark.parametrize("choice", [("-m", "not slow"), ("-k", "not other"), ("--deselect", "other.py")])
def test_a_deleted_check_under_an_unrelated_filter(project, release, choice):
    more = """
    if not broken:
        @dimension("b", question=questions(5))
        def test_b(question):
            pass
    """
    release("questions(5)", "pass", *choice, more=more).assert_outcomes(passed=1, failed=1)
    assert "b is in the baseline and vanished" in project.summary()["problems"][0]


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("import persona_test\n@persona_test.dimension('b', x=[])\ndef test_b(x): ...", 1),
        ("import persona_test as pt\n@pt.dimension('b', x=[])\ndef test_b(x): ...", 1),
        ("from persona_test import dimension as check\n@check('b', x=[])\ndef test_b(x): ...", 1),
        ("# As with @dimension( in persona_test.\ndimension = 3\ndef test_b(): ...", 0),
    ],
)
def test_a_module_that_skips_as_a_whole(project, source, code):
    project.write("@dimension('a', question=questions(3))\ndef test_a(question): pass")
    project.pytester.makepyfile(test_more=f"import pytest\npytest.importorskip('absent')\n{source}")
    assert project.run("-m", "not slow").ret == code


def test_another_judge(project, release):
    noting = (
        "from persona_test.core import context, events; "
        "context.current_case().add(events.Judgement(judge=broken or 'old', subject='warmth', calibration='none'))"
    )
    assert release("questions(20)", noting).ret == 1
    assert project.check()["verdict"] == "incomplete" and "(1 now, old then)" in project.check()["reasons"][0]


@pytest.mark.parametrize(
    ("options", "body", "verdict", "words"),
    [
        ("max_failures=0", "pass", "pass", "at most 0.139"),
        ("max_failures=0", "assert question.id != 'p2-q1'", "fail", "1 of 20 cases did not pass"),
        ("max_failures=1", "assert question.id != 'p2-q1'", "pass", "at most 1 may fail"),
        ("max_failures=0", "question.id == 'p2-q1' and pytest.skip()", "fail", "Person 2"),
        ("each_at_least=0.75", "assert index", "pass", "Every persona"),
        ("each_at_least=0.75", "assert index > (number(question) == 3)", "fail", "Person 3 0.500"),
        ("each_at_least=0.5", "number(question) == 3 and pytest.skip()", "incomplete", "Skipped"),
    ],
)
def test_gates_on_these_very_cases(project, options, body, verdict, words):
    project.write(SPEC.format(cases="questions(5, 4)", body=body, options=options))
    assert project.run().ret == (verdict != "pass")
    assert project.check()["verdict"] == verdict and words in project.check()["reasons"][0]
    if failures := project.check()["failures"]:
        bound = stats.binomtest(failures["count"], 20, alternative="less").proportion_ci().high
        assert failures["rate_at_most"] == pytest.approx(bound)


def test_shards_are_held_to_max_failures_only_once_merged(project):
    project.write(SPEC.format(cases="questions(4)", body="assert number(question) > 1", options="max_failures=1"))
    assert [project.run(f"--persona-shard={n}/2", f"--persona-out=s{n}").ret for n in (1, 2)] == [0, 0]
    assert main(["merge", "s1", "s2"]) == 1


@pytest.mark.parametrize(
    ("file", "text", "arguments"),
    [("test_spec.py", "def (", ()), ("conftest.py", "import absent", ()), ("other.txt", "", (GATED,))],
)
def test_a_run_that_dies_leaves_no_green_summary(project, file, text, arguments):
    project.write(SPEC.format(cases="questions(3)", body="pass", options="max_failures=0"))
    assert project.run().ret == 0
    (project.path / file).write_text(text)
    assert project.run(*arguments).ret != 0
    assert not project.summary()["passed"]
    for name in ("summary.md", "report.html"):
        assert "Do not ship" in (project.path / "persona-results" / name).read_text(encoding="utf-8")


def test_an_unrelated_run_that_dies_leaves_the_record(project):
    project.write(SPEC.format(cases="questions(3)", body="pass", options="max_failures=0"))
    project.run()
    project.pytester.makepyfile(test_other="def (")
    assert project.run("test_other.py").ret == 2
    assert project.summary()["passed"]


def test_a_red_check_is_not_asked_again_until_it_passes(project):
    body = "assert (calls.append(1) or len(calls)) > 20"
    project.write("\n    calls = []" + SPEC.format(cases="questions(20)", body=body, options="at_least=0.5"))
    assert project.run("--reruns=2").ret == 1
    assert project.check()["counts"]["fail"] == len(project.cases()) == 20


def test_one_passing_case_does_not_clear_a_red_gate_from_last_failed(project):
    project.write(SPEC.format(cases="questions(3)", body="assert number(question)", options="max_failures=0"))
    assert project.run().ret == 1
    assert project.run("--persona-case=p1").ret == 0
    assert list(json.loads((project.path / ".pytest_cache/v/cache/lastfailed").read_text())) == ["test_spec.py::test_a"]


GATE = '@dimension("secret", question=questions(3), max_failures=0)'


@pytest.mark.parametrize(
    "source",
    [
        f"{GATE}\ndef check_secret(question): assert False",
        f"{GATE}\ndef test_a(question): assert False\ndef test_a(): pass",
        f"class Checks:\n  {GATE}\n  def test_a(self, question): assert False",
        f"class TestA:\n  def __init__(self): pass\n  {GATE}\n  def test_a(self, question): assert False",
    ],
    ids=["misnamed", "shadowed", "misnamed class", "constructor"],
)
def test_a_gate_that_pytest_does_not_collect(project, source):
    project.write(f"{source}\ndef test_other(): pass")
    result = project.run()
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["test_spec.py, line *: secret has a gate, but pytest does not collect *"])


@pytest.mark.parametrize(
    ("source", "tests"),
    [
        (f"{GATE}\ndef _test_a(question): assert False", 0),
        (f"{GATE}\ndef test_a(question): assert False\ntest_a.__test__ = False", 0),
        (f"class Shared:\n  {GATE}\n  def test_a(self, question): pass\nclass TestA(Shared): pass", 1),
        (f"class TestA:\n  class TestB:\n    @staticmethod\n    {GATE}\n    def test_a(question): pass", 1),
        (f"{GATE}\ndef check(question): pass\nglobals()['test_made'] = check", 1),
    ],
    ids=["underscore", "__test__", "inherited", "nested", "generated"],
)
def test_a_gate_may_be_set_aside_or_collected_under_another_name(project, source, tests):
    project.write(f"{source}\ndef test_other(): pass")
    project.run("--doctest-modules").assert_outcomes(passed=1 + tests)
