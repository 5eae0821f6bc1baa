import json

import pytest

from tests.support.server import ScriptedServer, error


def test_each_of_the_five_outcomes_is_counted_apart(project):
    project.write("""
        @pytest.fixture
        def make_agent():
            def make(persona, model):
                def reply(messages):
                    assert persona.id != "p3", "a bug in the agent"
                    return "It depends." if persona.id == "p2" else "tea"
                return reply
            return make

        @dimension("a", question=questions(5))
        def test_a(agent, question):
            if number(question) == 4:
                pytest.skip("not this one")
            assert agent.choose(question) == question.answer
    """)
    assert project.run().ret == 1
    outcomes = {case["persona"]: case["outcome"] for case in project.cases()}
    assert outcomes == {"p0": "pass", "p1": "fail", "p2": "no_answer", "p3": "error", "p4": "skipped"}
    check = project.check()
    assert check["counts"] == {"pass": 1, "fail": 1, "no_answer": 1, "error": 1, "skipped": 1}
    assert (check["verdict"], check["score"]) == ("incomplete", pytest.approx(1 / 3))
    assert not project.summary()["complete"]


@pytest.mark.parametrize(
    ("graded", "returned"),
    [
        (False, "True"),
        (False, "1.0"),
        (True, "None"),
        (True, "True"),
        (True, "7"),
        (True, "float('nan')"),
        (True, "'1'"),
    ],
)
def test_a_return_that_is_no_score_never_scores(project, graded, returned):
    project.write(f"""
        @dimension("a", question=questions(3), graded={graded})
        def test_a(question):
            return {returned}
    """)
    project.run().assert_outcomes(failed=1)
    assert (project.check()["score"], project.check()["counts"]["error"]) == (None, 3)


def test_two_missing_answers_are_not_a_consistent_agent(project):
    project.write("""
        @pytest.fixture
        def make_agent():
            return lambda persona, model: lambda messages: "Hard to say."

        @dimension("a", question=questions(3))
        def test_a(agent, question):
            assert agent.choose(question) == agent.choose(question)
    """)
    project.run()
    assert (project.check()["score"], project.check()["counts"]["no_answer"]) == (0, 3)


def test_a_model_error_that_the_body_swallows_is_still_an_error(project):
    project.write("""
        @dimension("a", question=questions(2))
        def test_a(model, question):
            try:
                model([{"role": "user", "content": question.id}])
            except Exception:
                pass
    """)
    with ScriptedServer(lambda messages: error(500)) as server:
        project.run("--persona-model", server.model).assert_outcomes(failed=1)
    assert project.check()["counts"]["error"] == 2


def test_cases_overlap_on_threads_and_each_gets_a_fresh_agent(project):
    project.write("""
        import threading
        everyone = threading.Barrier(4, timeout=30)

        class Counting:
            def __init__(self, persona, model):
                self.heard = 0
            def __call__(self, messages):
                everyone.wait()
                self.heard += 1
                return str(self.heard)

        @pytest.fixture
        def make_agent():
            return Counting

        @dimension("a", question=questions(1, 8))
        def test_a(agent, question):
            assert agent.ask("Hello") == "1"
    """)
    project.run("--persona-concurrency=4")
    assert project.check()["counts"]["pass"] == 8


def test_a_hung_case_is_an_error_and_the_others_go_on(project):
    project.write("""
        import threading

        @dimension("a", question=questions(4))
        def test_a(question):
            if number(question) == 0:
                threading.Event().wait(60)
    """)
    result = project.run("--persona-timeout=1", "--persona-concurrency=1")
    result.stdout.fnmatch_lines(["*no result in 1 s*"])
    assert project.check()["counts"] == {"pass": 3, "fail": 0, "no_answer": 0, "error": 1, "skipped": 0}


def test_a_long_row_of_errors_stops_the_run(project):
    project.write("""
        @dimension("a", question=questions(500))
        def test_a(agent, question):
            agent.ask(question.text)

        @dimension("b", question=questions(1))
        def test_b(question):
            pass
    """)
    with ScriptedServer(lambda messages: error(400)) as server:
        result = project.run("--persona-model", server.model, "--persona-concurrency=2")
    assert result.ret == pytest.ExitCode.INTERRUPTED
    assert len(server.requests) < 250
    assert project.check("b")["verdict"] == "incomplete"


def test_a_bad_key_stops_at_once_with_one_message(project):
    project.write("""
        @dimension("a", question=questions(50))
        def test_a(agent, question):
            agent.ask(question.text)
    """)
    with ScriptedServer(lambda messages: error(401)) as server:
        result = project.run("--persona-model", server.model, "--persona-concurrency=1", "-rN")
    assert result.ret != 0
    assert len(server.requests) == 1
    assert result.stdout.str().count("PERSONA_API_KEY") == 2, "in the failure, and in the verdict"


def test_agent_in_a_plain_test(project):
    project.write("""
        @pytest.fixture
        def persona():
            return Persona("z", "Zed", "Keeps bees.")

        def test_plain(agent):
            assert "Keeps bees." in agent.ask("Who are you?")
    """)
    with ScriptedServer(lambda messages: messages[0]["content"]) as server:
        result = project.run("--persona-model", server.model)
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*1 made, 0 cached*"])


def test_a_simulation_is_shared_between_checks_but_not_between_agents(project):
    project.write("""
        runs = []

        @pytest.fixture(params=["old", "new"])
        def make_agent(request):
            word = request.param
            return lambda persona, model: lambda messages: word

        def simulate(cast, question):
            return cast.once("talk", lambda: runs.append(cast.agent(question.persona).ask("Hi")))

        @dimension("a", question=questions(3))
        def test_a(cast, question):
            simulate(cast, question)

        @dimension("b", question=questions(3))
        def test_b(cast, question):
            simulate(cast, question)

        def test_runs():
            assert runs == ["old", "new"]
    """)
    project.run().assert_outcomes(passed=5)


def test_a_line_has_its_main_fields_even_where_they_are_empty_and_says_what_the_assert_compared(project):
    project.write("""
        @dimension("a", question=questions(2))
        def test_a(question):
            assert question.answer == "tea"
    """)
    project.run()
    lines = (project.path / "persona-results" / "cases.jsonl").read_text().splitlines()
    passed, failed = sorted(map(json.loads, lines), key=lambda line: line["id"])
    assert {"before": None, "message": "", "repeat": 0, "notes": {}, "transcript": []}.items() <= passed.items()
    assert failed["message"] == "assert 'coffee' == 'tea'\n +  where 'coffee' = <Question>.answer"


def test_a_check_runs_where_pytest_lacks_a_private_name_that_shortens_explanations(project, monkeypatch):
    project.write("""
        @dimension("a", question=questions(2), max_failures=0)
        def test_a(question):
            assert question.answer
    """)
    with monkeypatch.context() as patch:
        patch.delattr("_pytest.assertion.rewrite._saferepr")
        result = project.run()
    result.assert_outcomes(passed=1)
