"""Small checks block large drops, and stay green when nothing got worse."""

import itertools
import random

import pytest

from persona_test.cli import main
from tests.support.server import ScriptedServer

SAVE, GATED = "--persona-save-baseline=base.json", "--persona-baseline=base.json"
SPEC = """
import collections, itertools, random

broken = os.environ.get("BROKEN")
calls = collections.defaultdict(itertools.count)

def luck(question):
    '''A new number at each call for a case, whatever the order of the threads.'''
    return random.Random(f"{{broken}} {{question.id}} {{next(calls[question.id])}}").random()

@dimension("a", question={cases}, {options})
def test_a(question):
    index = int(question.id.rpartition("q")[2])
    {body}
"""
OTHERS = """
@pytest.mark.parametrize("copy", range({count}))
@dimension("other", question=questions(1, 6))
def test_other(question, copy):
    {body}
"""


@pytest.fixture
def release(project, monkeypatch):
    """Saves a baseline, and then runs the changed release against it."""

    def release(cases, body, *arguments, options="", others=0, others_body="pass"):
        more = OTHERS.format(count=others, body=others_body) if others else ""
        project.write(SPEC.format(cases=cases, body=body, options=options) + more)
        assert project.run(SAVE, "--persona-out=before").ret == 0
        monkeypatch.setenv("BROKEN", "1")
        return project.run(GATED, *arguments)

    return release


@pytest.mark.parametrize(("size", "left", "others"), [(6, 1, 4), (6, 3, 24), (2, 1, 24)])
def test_deterministic_cases_that_lose_half_are_blocked_beside_other_checks(project, release, size, left, others):
    release(f"questions(1, {size})", f"assert not broken or index < {left}", others=others).assert_outcomes(
        failed=1, passed=others
    )
    check = project.check("a")
    assert check["verdict"] == "fail" and f"dropped by {1 - left / size:.3f}" in check["reasons"][0]
    assert check["release"]["detectable"] <= 0.5
    assert (check["counts"]["pass"], check["counts"]["fail"]) == (left, size - left)


def test_one_flipped_case_of_six_is_no_regression(project, release):
    assert release("questions(1, 6)", "assert not broken or index", others=4).ret == 0
    assert (project.check("a")["verdict"], project.check("a")["release"]["detectable"]) == ("pass", 0.5)


@pytest.mark.parametrize(("others_body", "code"), [("pass", 1), ("assert broken or question.id != 'p0-q0'", 0)])
def test_a_low_score_that_halves_is_blocked_unless_other_cases_improved(project, release, others_body, code):
    body = "assert index < (2 if broken else 4)"
    assert release("questions(1, 6)", body, others=2, others_body=others_body).ret == code
    assert any("a lost half of its score, from 0.67 to 0.33" in each for each in project.summary()["problems"]) == code


def test_one_persona_of_six_that_fails_all_five_repeats_is_named(project, release):
    body = "assert not (broken and number(question) == 2)"
    assert release("questions(6)", body, options="repeats=5", others=24).ret == 1
    assert project.check("a")["reasons"][0].startswith("Regression: Person 2 fell from 1.00 to 0.00.")
    assert main(["compare", "before", "persona-results"]) == 1


@pytest.mark.parametrize(
    ("drop", "options", "code"),
    [
        (1e-7, "", 0),
        (0.004, "", 1),
        (0.01, "tolerance=0.01", 0),
        (0.02, "tolerance=0.01", 1),
        (0.6, "tolerance=0.6", 0),
    ],
)
def test_twelve_graded_scores_that_all_fall(project, release, drop, options, code):
    body = f"return 0.7 + index / 100 - bool(broken) * {drop}"
    assert release("questions(1, 12)", body, options=f"graded=True, {options}").ret == code
    assert (project.check()["release"]["detectable"] <= drop + 1e-9) == code


def test_a_tolerance_does_not_hide_one_personas_collapse(project, release):
    body = "assert not (broken and number(question) == 0)"
    assert release("questions(12, 10)", body, options="tolerance=0.1").ret == 1
    assert "Person 0 fell" in project.check()["reasons"][0]


@pytest.mark.parametrize(("options", "code"), [("", 1), ("tolerance=0.3", 0)])
def test_a_tolerance_also_holds_for_checks_that_drop_together(project, monkeypatch, options, code):
    project.write(f"""
        @pytest.mark.parametrize("copy", range(8))
        @dimension("a", question=questions(3), graded=True, {options})
        def test_a(question, copy):
            return 0.7 if os.environ.get("BROKEN") else 0.9
    """)
    assert project.run(SAVE).ret == 0
    monkeypatch.setenv("BROKEN", "1")
    assert project.run(GATED).ret == code


def test_a_server_that_rewords_a_tenth_of_its_replies_stays_green(project):
    numbers = {}

    def reply(messages):
        asked = messages[-1]["content"]
        is_reworded = random.Random(f"{asked} {next(numbers.setdefault(asked, itertools.count()))}").random() < 0.1
        said.add(is_reworded)
        return f"{asked} Well, tea for me." if is_reworded else f"{asked} I like tea."

    said = set()
    project.write("""
        @dimension("a", question=questions(1, 12))
        def test_a(agent, question):
            assert "tea" in agent.ask(question.text)
    """)
    with ScriptedServer(reply) as server:
        model = f"--persona-model={server.model}"
        assert [project.run(model, option).ret for option in (SAVE, GATED, GATED, GATED)] == [0] * 4
    assert said == {True, False}


@pytest.mark.parametrize(
    ("skips", "verdict"),
    [("next(calls[question.id]) % 5 < 3", "pass"), ("broken and next(calls[question.id]) % 5 < 3", "incomplete")],
    ids=["as in the baseline", "only now"],
)
def test_repeats_that_skip(project, release, skips, verdict):
    assert release("questions(12)", f"{skips} and pytest.skip()", options="repeats=5").ret == (verdict != "pass")
    assert project.check()["verdict"] == verdict


def test_the_repeats_of_a_fixed_case_narrow_its_interval(project):
    project.write(
        """
        @dimension("a", question=questions(1), repeats=30, at_least=0.85)
        def test_a(question): ...
        """
    )
    assert project.run().ret == 0
    assert (project.check()["low"], project.check()["high"]) == pytest.approx((0.025 ** (1 / 30), 1))


@pytest.mark.parametrize(("size", "after", "code"), [(1, 0.4, 1), (6, 0.4, 1), (1, 0.9, 0), (6, 0.9, 0)])
def test_a_sampled_check_is_topped_up_without_changing_its_counts(project, release, size, after, code):
    assert release(f"questions(1, {size})", f"assert luck(question) < ({after} if broken else 0.9)").ret == code
    assert ("more times to confirm it" in project.check()["reasons"][0]) == code
    for folder in ("before", "persona-results"):
        assert sum(project.check(folder=folder)["counts"].values()) == len(project.cases(folder)) == size
    assert main(["compare", "base.json", "persona-results"]) == code


def test_an_unlucky_first_sample_of_every_case_does_not_block(release):
    assert release("questions(1, 4)", "assert (next(calls[question.id]) + bool(broken)) % 2 == 0").ret == 0


def test_a_persona_that_fails_all_five_repeats_among_noisy_ones_is_run_again(project, release):
    body = "assert not broken if number(question) == 2 else luck(question) < 0.5"
    assert release("questions(12)", body, options="repeats=5", others=24).ret == 1
    assert project.check("a")["reasons"][0].startswith("Regression: Person 2 fell from 1.00 to 0.00.")


def test_extra_samples_cost_nothing_at_temperature_0(project):
    project.write("""
        @dimension("a", question=questions(1, 6))
        def test_a(agent, question):
            assert agent.ask(question.text)
    """)
    with ScriptedServer(lambda messages: messages[-1]["content"]) as server:
        assert project.run(f"--persona-model={server.model}", SAVE).ret == 0
        assert len(server.requests) == 6


@pytest.mark.parametrize(("rate", "code"), [(0.9, 0), (0.4, 1)])
def test_a_sampled_model_is_asked_anew_for_each_extra_sample(project, rate, code):
    def reply(messages):
        """The same fraction of any run of calls is right, whatever their order."""
        number = next(calls)
        return f"{'tea' if number * 0.618 % 1 < right else 'coffee'} {number}"

    project.write("""
        @pytest.fixture
        def make_agent():
            return lambda persona, model: lambda messages: model(messages, temperature=1)

        @dimension("a", question=questions(1, 3))
        def test_a(agent, question):
            assert "tea" in agent.ask(question.text)
    """)
    calls, right = itertools.count(), 0.9
    with ScriptedServer(reply) as server:
        assert project.run(f"--persona-model={server.model}", SAVE).ret == 0
        assert len(server.requests) == 48
        right = rate
        assert project.run(f"--persona-model={server.model}", GATED).ret == code
