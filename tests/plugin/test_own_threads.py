"""A check whose body spreads its work over threads of its own."""

import itertools

import pytest

from tests.support.server import ScriptedServer, error

SPEC = """
    import queue, threading
    from concurrent.futures import ThreadPoolExecutor
    from persona_test import note
    from persona_test.judges import Rubric

    POOL = ThreadPoolExecutor(2)

    def in_a_pool(work):
        return POOL.submit(work).result()

    def in_a_thread(work):
        results = []
        thread = threading.Thread(target=lambda: results.append(work()))
        thread.start()
        thread.join()
        return results[0]

    def in_a_thread_that_stays(work):
        results = queue.Queue()
        threading.Thread(target=lambda: (results.put(work()), threading.Event().wait()), daemon=True).start()
        return results.get()

    aside = globals()[os.environ["WAY"]]
    WARM = Rubric("warm", "Is it warm?", good=["Dear friend!", "How lovely."], bad=["Go away.", "I hate you."])

    @dimension("judged", question=questions(2), graded=True, at_least=0.1, over="cases")
    def test_judged(judge, question):
        return aside(lambda: judge.rate("Hello.", WARM).score)

    @dimension("sampled", question=questions(1), repeats=4)
    def test_sampled(agent, question):
        note(said=aside(lambda: agent.ask("Roll a die.")))

    @dimension("unanswered", question=questions(2), max_failures=0)
    def test_unanswered(agent, question):
        assert aside(lambda: agent.choose(question)) != "coffee"

    @dimension("hidden", question=questions(2), max_failures=0)
    def test_hidden(model, question):
        def ask():
            try:
                return model([{"role": "user", "content": "Break."}])
            except Exception:
                return ""
        assert "secret" not in aside(ask)
"""


@pytest.mark.parametrize("way", ["in_a_pool", "in_a_thread", "in_a_thread_that_stays"])
def test_what_they_do_counts_for_their_case(project, monkeypatch, way):
    rolls = itertools.count()

    def reply(messages):
        asked = messages[-1]["content"]
        if asked == "Roll a die.":
            return f"I rolled {next(rolls)}."
        if asked == "Break.":
            return error(500)
        return '{"reason": "All is well.", "score": 5}' if "warm" in str(messages) else "Hm."

    monkeypatch.setenv("WAY", way)
    project.write(SPEC)
    with ScriptedServer(reply) as server:
        # pytest-check, once imported, hands every thread its starter's context.
        project.run_apart("-p", "no:check", f"--persona-model={server.model}", f"--persona-judge={server.model}")
    assert (project.check("judged")["trust"], project.check("judged")["verdict"]) == ("failed", "incomplete")
    sampled = [case for case in project.cases() if case["dimension"] == "sampled"]
    assert len({case["notes"]["said"] for case in sampled}) == 4
    assert all(case["reply"] == case["notes"]["said"] for case in sampled)
    assert project.check("unanswered")["counts"]["no_answer"] == 2
    assert project.check("hidden")["counts"]["error"] == 2
