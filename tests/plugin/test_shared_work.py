"""What happens inside `cast.once` or a fixture counts for every case that reads its result."""

import pytest

from tests.support.server import ScriptedServer, error

HIDES = """
    def backstory(model):
        try:
            return model([{"role": "user", "content": "Break."}])
        except Exception:
            return ""

    @pytest.fixture
    def make_agent():
        def make(persona, model):
            if os.environ["WHERE"] == "factory":
                backstory(model)
            return model
        return make

    def simulate(cast, persona):
        if os.environ["WHERE"] == "simulation":
            backstory(cast.model)
        return cast.agent(persona).ask("Hi")

    @dimension("a", question=questions(3), max_failures=0)
    def test_a(cast, question):
        assert cast.once("talk", lambda: simulate(cast, question.persona)) == "Hello."
"""


@pytest.mark.parametrize(
    ("where", "status", "errors"),
    [("factory", 500, 3), ("simulation", 500, 3), ("nowhere", 500, 0), ("factory", 400, 0)],
)
def test_a_hidden_failure_of_the_infrastructure_is_an_error(project, monkeypatch, where, status, errors):
    monkeypatch.setenv("WHERE", where)
    project.write(HIDES)
    with ScriptedServer(lambda messages: "Hello." if messages[-1]["content"] == "Hi" else error(status)) as server:
        assert project.run(f"--persona-model={server.model}").ret == bool(errors)
    assert project.check()["counts"]["error"] == errors


def test_a_judge_that_failed_validation(project):
    project.write("""
        from persona_test.judges import Rubric

        WARM = Rubric("warm", "Is it warm?", good=["Dear friend!", "How lovely."], bad=["Go away.", "I hate you."])

        @dimension("a", question=questions(20), graded=True, at_least=0.1)
        def test_a(cast, judge, question):
            return cast.once("rated", lambda: judge.rate("Hello.", WARM).score)

        @dimension("b", question=questions(20), graded=True, at_least=0.1)
        def test_b(cast, judge, question):
            return cast.once("rated", lambda: judge.rate("Hello.", WARM).score)

        @pytest.fixture(scope="session")
        def rated(judge):
            return judge.rate("Hello.", WARM).score

        @dimension("c", question=questions(20), graded=True, at_least=0.1)
        def test_c(rated, question):
            return rated

        @dimension("unjudged", question=questions(20), at_least=0.1)
        def test_unjudged(judge, question):
            pass

        def test_plain(judge):
            assert judge.rate("Hello.", WARM).score > 0.5
    """)
    with ScriptedServer(lambda messages: '{"reason": "All is well.", "score": 9}') as server:
        result = project.run(f"--persona-model={server.model}", f"--persona-judge={server.model}")
    result.assert_outcomes(failed=4, passed=1)
    result.stdout.fnmatch_lines(["This result rests on a judge that failed validation.*"])
    assert [(project.check(name)["trust"], project.check(name)["score"]) for name in "abc"] == [("failed", None)] * 3
