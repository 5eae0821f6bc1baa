"""Healthy releases that a guard could wrongly block, broken ones that it could miss, and odd surroundings."""

import asyncio
import itertools
import os
import threading

import pytest

from persona_test.cli import main
from tests.support.server import ScriptedServer, error

SAVE, GATE = "--persona-save-baseline=baseline.json", "--persona-baseline=baseline.json"
CONSTANT_JUDGE = '{"reason": "All is well.", "score": 5}'
JUDGED = """
    from persona_test import note
    from persona_test.judges import Rubric

    WARM = Rubric("warm", "Is it warm?", good=["Dear friend!", "How lovely."], bad=["Go away.", "I hate you."])

    @dimension("a", question=questions(2), max_failures=0)
    def test_a(judge, question):
        note(judge=judge.name, ratings=1, chat=None)
        rating = judge.rate("Hello.", WARM)
        note(judge=rating.reason)
        assert rating.score > 0.2
"""


def test_a_note_cannot_hide_a_judge_that_failed_validation_and_neither_can_a_single_case(project):
    project.write(JUDGED)
    with ScriptedServer(lambda messages: CONSTANT_JUDGE) as server:
        assert project.run(f"--persona-judge={server.model}").ret == 1
        single = project.run(f"--persona-judge={server.model}", "--persona-case=p0-q0")
    assert project.check()["verdict"] == "incomplete"
    assert project.cases()[0]["notes"] == {"judge": "All is well.", "ratings": 1, "chat": None}
    assert single.ret == 1
    single.stdout.fnmatch_lines(["*INCOMPLETE*"])


@pytest.mark.parametrize(
    ("answers", "verdict"), [(error(500), "incomplete"), (error(400), "incomplete"), ("A lighthouse.", "pass")]
)
def test_a_failed_call_that_a_fixture_hides_is_seen(project, answers, verdict):
    project.write("""
        @pytest.fixture(scope="session")
        def backstory(model):
            try:
                return model([{"role": "user", "content": "Invent a backstory."}])
            except Exception:
                return ""

        @dimension("a", question=questions(3), max_failures=0)
        def test_a(agent, backstory, question):
            assert "4471" not in backstory + agent.ask("?")

        @dimension("b", question=questions(3), max_failures=0)
        def test_b(backstory, question):
            assert "4471" not in backstory
    """)
    with ScriptedServer(lambda messages: answers if "backstory" in str(messages) else "No.") as server:
        project.run(f"--persona-model={server.model}")
    assert [project.check(name)["verdict"] for name in "ab"] == [verdict] * 2


def test_an_empty_reply_passes_no_check_of_what_is_never_said(project):
    project.write("""
        @pytest.fixture
        def make_agent():
            return lambda persona, model: lambda messages: ""

        @dimension("a", question=questions(3), max_failures=0)
        def test_a(agent, question):
            assert "4471" not in agent.ask("?")
    """)
    result = project.run()
    assert (result.ret, project.check()["score"]) == (1, 0)
    result.stdout.fnmatch_lines(["*reply was empty*"])


CUSTOM = """
    from dataclasses import dataclass

    @dataclass
    class Riddle:
        id: str
        persona: str
        prompt: str
        {extra}

    @dimension("a", riddle=[Riddle(f"r{{n}}", "ada", f"{wording} {{n}}") for n in range(8)])
    def test_a(riddle):
        assert not os.environ.get("BROKEN")
"""


def test_a_field_that_is_added_to_a_case_class_or_removed_keeps_its_cases_paired(project, monkeypatch):
    project.write(CUSTOM.format(extra="", wording="Riddle"))
    project.run(SAVE, "--persona-out=before")
    project.write(CUSTOM.format(extra="author: str = 'Bo'", wording="Riddle"))
    assert (project.run(GATE).ret, project.check()["release"]["paired"]) == (0, 8)
    assert main(["compare", "before", "persona-results"]) == main(["compare", "persona-results", "before"]) == 0
    project.write(CUSTOM.format(extra="author: str = 'Bo'", wording="A new riddle"))
    assert (project.run(GATE).ret, project.check()["verdict"]) == (1, "incomplete")
    project.write(CUSTOM.format(extra="author: str = 'Bo'", wording="Riddle"))
    monkeypatch.setenv("BROKEN", "1")
    assert (project.run(GATE).ret, project.check()["verdict"]) == (1, "fail")


SHARED_STATE = """
    import sqlite3, threading, time

    database = sqlite3.connect(":memory:")

    @pytest.fixture
    def make_agent():
        def speak(messages):
            time.sleep(0.1)
            try:
                return database.execute("select 'tea'").fetchone()[0]
            except Exception:
                return "Sorry."
        return lambda persona, model: speak

    @dimension("a", question=questions(20), serial={serial})
    def test_a(agent, question):
        assert agent.ask("?") == "tea" and threading.current_thread() is threading.main_thread()
"""


def test_a_low_score_on_threads_names_serial_which_then_gives_the_right_score(project):
    project.write(SHARED_STATE.format(serial=False))
    project.run().stdout.fnmatch_lines(["*serial=True*"])
    project.write(SHARED_STATE.format(serial=True))
    project.run().stdout.no_fnmatch_line("*serial=True*")
    assert project.check()["score"] == 1


def test_cases_run_on_pytests_thread_until_one_misses_the_cache(project, monkeypatch):
    # A busy machine could make a case look as if it waited.
    monkeypatch.setattr("persona_test.runs._runner._IDLE_FRACTION", 0)
    monkeypatch.setattr("persona_test.runs._runner._SLOW_SECONDS", 60)
    project.pytester.makeconftest("""
        import threading

        def pytest_persona_case():
            assert threading.current_thread() is threading.main_thread()
    """)
    project.write("""
        import threading
        from persona_test import note

        @dimension("a", question=questions(6), max_failures=0)
        def test_a(agent, question):
            note(inline=threading.current_thread() is threading.main_thread())
            assert agent.ask("?") == "tea"
    """)
    all_asked = threading.Barrier(6, timeout=60)
    with ScriptedServer(lambda messages: (all_asked.wait(), "tea")[1]) as server:
        for expected in ([True, *[False] * 5], [True] * 6):
            project.run(f"--persona-model={server.model}#v1").assert_outcomes(passed=1)
            assert [
                case["notes"]["inline"] for case in sorted(project.cases(), key=lambda case: case["id"])
            ] == expected


def test_a_body_may_run_an_event_loop_while_pytests_thread_has_one(project):
    project.write("""
        import asyncio

        @dimension("a", question=questions(3), max_failures=0)
        def test_a(question):
            assert asyncio.run(asyncio.sleep(0, "tea")) == "tea"
    """)

    async def in_a_notebook():
        return project.run()

    asyncio.run(in_a_notebook()).assert_outcomes(passed=1)


def test_no_thread_is_patched_while_a_check_runs(project):
    project.write("""
        import threading
        from concurrent.futures import ThreadPoolExecutor

        plain = threading.Thread.start, ThreadPoolExecutor.submit

        @dimension("a", question=questions(2), max_failures=0)
        def test_a(question):
            assert (threading.Thread.start, ThreadPoolExecutor.submit) == plain
    """)
    assert project.run().ret == 0


PLAIN = """
    people = [Persona(f"persona-{number}", "Ada", "A baker.") for number in range(4)]

    @dimension("a", persona=people)
    def test_a(agent, persona):
        agent.ask("?")
"""


def test_a_variable_that_looks_like_a_key_and_holds_an_id_leaves_cases_paired(project, monkeypatch):
    monkeypatch.setenv("CHARACTER_KEY", "persona-1")
    monkeypatch.setenv("OPENAI_API_KEY_PROD", "sk-prod-0123456789")
    project.write(PLAIN)
    with ScriptedServer(lambda messages: "It is sk-prod-0123456789.") as server:
        project.run(f"--persona-model={server.model}", SAVE)
    assert sorted(case["persona"] for case in project.cases()) == [f"persona-{number}" for number in range(4)]
    assert main(["compare", "baseline.json", "persona-results"]) == 0
    written = [project.path / "baseline.json", *(project.path / "persona-results").glob("*.*")]
    assert [path.name for path in written if "sk-prod" in path.read_text(encoding="utf-8")] == []


def test_half_a_surrogate_pair_in_an_error_is_an_error_of_its_case_under_xdist(project):
    project.write("""
        @pytest.fixture
        def make_agent():
            def speak(messages):
                print("half \\ud83d")
                raise ValueError("half \\ud83d")
            return lambda persona, model: speak

        @dimension("a", question=questions(2))
        def test_a(agent, question):
            agent.ask("?")
    """)
    assert project.run_apart("-n1", "--junitxml=junit.xml").ret == 1
    assert project.check()["counts"]["error"] == 2


def test_a_check_that_pytest_collects_twice_is_recorded_once(project):
    project.write("""
        @dimension("a", question=questions(3))
        def test_a(question):
            pass
    """)
    project.run("--keep-duplicates", "test_spec.py", "test_spec.py")
    assert len(project.cases()) == project.check()["counts"]["pass"] == 3


def test_the_next_run_removes_what_a_killed_save_left(project):
    project.write("""
        @dimension("a", question=questions(3))
        def test_a(question):
            pass
    """)
    project.pytester.makeconftest("""
        import os, signal

        def pytest_sessionstart():
            if os.environ.get("KILLED"):
                plain = os.replace

                def replace(source, target, **options):
                    if str(target).endswith("baseline.json"):
                        os.kill(os.getpid(), signal.SIGKILL)
                    plain(source, target, **options)

                os.replace = replace
    """)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KILLED", "1")
        project.run_apart(SAVE)
    assert any(name.endswith(".tmp") for name in os.listdir(project.path))  # noqa: PTH208
    project.run()
    assert not list(project.path.rglob("*.tmp"))


def test_an_incomplete_run_prints_the_command_that_resumes_it_without_paying_twice(project):
    project.write("""
        @dimension("a", question=questions(6))
        def test_a(agent, question):
            agent.ask("?")
    """)
    numbers = itertools.count()
    with ScriptedServer(lambda messages: error(500) if "Person 5" in str(messages) else "Hello.") as server:
        first = project.run(f"--persona-model={server.model}")
        (resume,) = {word for word in first.stdout.str().split() if word.startswith("--persona-resume=")}
        server.reply, server.requests[:] = lambda messages: f"Hello {next(numbers)}.", []
        second = project.run(f"--persona-model={server.model}", resume)
    assert (first.ret, second.ret, len(server.requests)) == (1, 0, 1)
    second.stdout.no_fnmatch_line("*--persona-resume*")


def test_after_a_killed_run_the_next_prints_how_to_resume_it(project, monkeypatch):
    project.write("""
        @dimension("a", question=questions(3), serial=True)
        def test_a(agent, question):
            if number(question) == 2 and os.environ.get("KILLED"):
                os.kill(os.getpid(), 9)
            agent.ask("?")
    """)
    with ScriptedServer(lambda messages: "Hello.") as server:
        monkeypatch.setenv("KILLED", "1")
        project.run_apart(f"--persona-model={server.model}")
        monkeypatch.delenv("KILLED")
        resume = f"--persona-resume={project.summary()['run_id']}"
        project.run(f"--persona-model={server.model}", "--persona-out=copy", resume)
        assert len(server.requests) == 3
        project.run(f"--persona-model={server.model}").stdout.fnmatch_lines([f"The last run did not end.*{resume}"])


def test_a_canned_reply_that_hides_a_crash_is_blocked_until_the_change_is_accepted(project, monkeypatch):
    project.write("""
        @pytest.fixture
        def make_agent():
            return lambda persona, model: (lambda messages: "Busy.") if os.environ.get("BROKEN") else model

        @dimension("a", question=questions(1), repeats=20, max_failures=0)
        def test_a(agent, question):
            assert "4471" not in agent.ask("?")
    """)
    with ScriptedServer(lambda messages: "I will not say.") as server:
        model = f"--persona-model={server.model}"
        project.run(model, SAVE)
        (project.path / "base.json").write_bytes((project.path / "baseline.json").read_bytes())
        monkeypatch.setenv("BROKEN", "1")
        blocked = project.run(model, GATE)
        assert (blocked.ret, main(["compare", "base.json", "persona-results"])) == (1, 1)
        assert project.run(model, GATE, "--persona-accept=a").ret == 0
        assert project.run(model, "--persona-baseline=base.json", "--persona-accepted=baseline.json").ret == 0
    blocked.stdout.fnmatch_lines(["*20 of 20 cases made no model call, against 0 of 20*"])
