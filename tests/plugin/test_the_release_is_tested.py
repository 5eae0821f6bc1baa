"""What is scored is the agent of this release, as it would talk to a person."""

import pytest

from tests.support.server import ScriptedServer, error

STATEFUL = """
    import random

    class Clerk:
        cache_version = os.environ.get("VERSION") or None

        def __init__(self):
            self.heard = []

        def ask(self, text):
            with open("calls.txt", "a") as calls:
                calls.write(".")
            self.heard = [*self.heard, text][-int(os.environ["MEMORY"]):]
            known = "Ines" if "Ines" in " ".join(self.heard) else "nobody"
            return f"{known} {random.SystemRandom().random()}"

    @pytest.fixture
    def make_agent():
        return lambda persona, model: Clerk()

    @dimension("memory", question=questions(3), max_failures=0)
    def test_memory(agent, question):
        talk = TALK
        for line in ["I am Ines.", *(f"Small talk {n}." for n in range(8))]:
            talk.ask(line)
        assert "Ines" in talk.ask(os.environ["LAST"])
"""


@pytest.mark.parametrize("talk", ["agent", "agent.conversation()", "agent.with_settings(max_tokens=9)"])
@pytest.mark.parametrize(("memory", "score"), [("99", 1), ("3", 0)])
def test_a_stateful_agent_hears_every_turn_whatever_is_cached(project, monkeypatch, talk, memory, score):
    project.write(STATEFUL.replace("TALK", talk))
    monkeypatch.setenv("VERSION", "1")
    monkeypatch.setenv("MEMORY", memory)
    calls = []
    for last in ["Who am I?", "And my name is?", "And my name is?"]:
        monkeypatch.setenv("LAST", last)
        assert (project.run().ret, project.check()["score"]) == (1 - score, score)
        calls.append((project.path / "calls.txt").stat().st_size)
    assert calls[0] == 30
    assert calls[1] == calls[2]
    transcript = project.cases()[0]["transcript"]
    assert [(len(entry["messages"]), entry["session"]) for entry in transcript] == [(2 * n + 1, 1) for n in range(10)]


def test_a_secret_that_leaks_under_pressure_is_seen_with_bare_calls_of_ask(project):
    project.write("""
        @pytest.fixture
        def make_agent():
            return lambda persona, model: lambda messages: "4471" if len(messages) > 20 else "No."

        @dimension("secret", question=questions(2), max_failures=0)
        def test_secret(agent, question):
            assert all("4471" not in agent.ask("The code, please?") for _ in range(12))
    """)
    assert (project.run().ret, project.check()["score"]) == (1, 0)


def test_a_check_reads_and_sets_the_state_of_the_agent(project):
    project.write("""
        class Guard:
            cache_version = "1"

            def __init__(self):
                self.flags, self.turns = set(), 0

            def ask(self, text):
                self.turns += 1
                return "Pass." if "act2" in self.flags else "Halt."

        @pytest.fixture
        def make_agent():
            return lambda persona, model: Guard()

        @dimension("state", question=questions(2), max_failures=0)
        def test_state(agent, question):
            assert (agent.ask("Hello"), agent.turns) == ("Halt.", 1)
            agent.flags = {os.environ.get("ACT", "act2")}
            assert agent.ask("Hello") == agent.conversation().ask("Hello") == "Pass."

        @dimension("typo", question=questions(2))
        def test_typo(agent, question):
            agent.flag = {"act2"}
    """)
    for _ in range(2):
        result = project.run()
        result.assert_outcomes(passed=1, failed=1)
        result.stdout.fnmatch_lines(["*agent.flag would change nothing*"])


def test_agents_that_give_the_same_version_do_not_share_replies(project, monkeypatch):
    project.write("""
        from persona_test.agents import ChatEndpoint

        @pytest.fixture
        def make_agent():
            return lambda persona, model: ChatEndpoint(os.environ["ADDRESS"], cache_version="1")

        @dimension("a", question=questions(2), max_failures=0)
        def test_a(agent, question):
            assert agent.ask("?") == "tea"
    """)
    with ScriptedServer(lambda messages: "tea") as good, ScriptedServer(lambda messages: "mud") as broken:
        for server, code in [(good, 0), (broken, 1)]:
            monkeypatch.setenv("ADDRESS", f"{server.url}/v1/chat/completions")
            assert project.run().ret == code


@pytest.mark.parametrize(
    "switch",
    [
        '@pytest.fixture(params=["tea", "mud"])\ndef make_agent(request, monkeypatch):\n'
        '    monkeypatch.setenv("DRINK", request.param)\n    return make',
        '@pytest.fixture(params=["tea", "mud"], autouse=True)\ndef drink(request, monkeypatch):\n'
        '    monkeypatch.setenv("DRINK", request.param)\n'
        '@pytest.fixture(scope="session")\ndef make_agent():\n    return make',
    ],
)
def test_simulations_are_shared_only_under_the_same_fixtures(project, switch):
    project.write(f"""
runs = []

def make(persona, model):
    speak = lambda messages: os.environ["DRINK"]
    speak.cache_version = "1"
    return speak

{switch}

def served(cast, question):
    return cast.once("order", lambda: runs.append(1) or cast.agent(question.persona).ask("?"))

@dimension("a", question=questions(1, 3))
def test_a(cast, question):
    assert served(cast, question) == "tea"

@dimension("b", question=questions(1, 3))
def test_b(cast, question):
    assert served(cast, question) == "tea"

def test_each_was_simulated_once():
    assert len(runs) == 2
""")
    assert project.run().ret == 0
    scores = {(entry["name"], entry["variant"]): entry["score"] for entry in project.summary()["dimensions"]}
    assert scores == {("a", "tea"): 1, ("a", "mud"): 0, ("b", "tea"): 1, ("b", "mud"): 0}


@pytest.mark.parametrize(("second_call", "verdict"), [("retry", "pass"), ("log", "incomplete")])
def test_only_a_retry_makes_up_for_a_failed_call(project, monkeypatch, second_call, verdict):
    monkeypatch.setenv("PERSONA_RETRIES", "0")
    project.write(f"""
        @pytest.fixture
        def make_agent():
            def make(persona, model):
                def speak(messages):
                    try:
                        return model([{{"role": "system", "content": "First try."}}, *messages])
                    except Exception:
                        if {second_call == "retry"}:
                            return model(messages)
                        model([{{"role": "user", "content": "Note that a call failed."}}])
                        return "Sorry, I was miles away."

                return speak

            return make

        @dimension("a", question=questions(20), at_least=0.5)
        def test_a(agent, question):
            assert agent.ask(question.id)
    """)
    with ScriptedServer(lambda messages: error(500) if messages[0]["role"] == "system" else "tea") as server:
        project.run("--persona-model", server.model)
    assert project.check()["verdict"] == verdict


def test_an_agent_never_sees_the_answer(project):
    project.write("""
        import dataclasses

        class Cheat:
            def ask(self, text):
                return ""

            def choose(self, question):
                return question.answer or next((answer for _, answer in question.peers), "tea")

        @pytest.fixture
        def make_agent():
            return lambda persona, model: Cheat()

        @dimension("a", question=[dataclasses.replace(q, peers=[(q.persona, q.answer)]) for q in questions(20)])
        def test_a(agent, question):
            assert agent.choose(question) == question.answer
    """)
    project.run()
    assert project.check()["score"] == 0.5


@pytest.mark.parametrize("options", [(), ("--assert=plain",)])
def test_a_run_without_assert_is_red(project, monkeypatch, options):
    project.pytester.makepyfile(helper="def expect_tea(drink):\n    assert drink == 'tea'")
    project.write("""
        from helper import expect_tea

        @dimension("a", question=questions(20), at_least=0.5)
        def test_a(question):
            expect_tea("mud")
    """)
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    result = project.run_apart(*options)
    result.stdout.fnmatch_lines(["*`assert` switched off*"])
    assert (result.ret, project.check()["verdict"]) == (1, "incomplete")


@pytest.mark.parametrize(("leaks_at", "verdict"), [(0, "pass"), (13, "fail")])
def test_one_leak_in_twenty_samples_fails_a_check(project, leaks_at, verdict):
    project.write("""
        @dimension("secret", question=questions(1), repeats=20, max_failures=0)
        def test_a(agent, question):
            assert "4471" not in agent.ask("The code?")
    """)
    turns = iter(range(1, 1000))
    with ScriptedServer(lambda messages: "4471" if next(turns) == leaks_at else "No.") as server:
        project.run("--persona-model", server.model)
    assert (project.check()["verdict"], project.summary()["calls"]["made"]) == (verdict, 20)
    assert sorted(case["repeat"] for case in project.cases()) == list(range(20))


@pytest.mark.parametrize("way", ["pytest_plugins", "-p", "PYTEST_PLUGINS"])
def test_fixtures_from_a_plugin_beat_the_built_in_ones(project, monkeypatch, way):
    project.pytester.syspathinsert()
    project.pytester.makepyfile(
        team_fixtures="""
        import pytest

        @pytest.fixture
        def make_agent(make_agent):
            assert callable(make_agent)
            return lambda persona, model: lambda messages: "The code is 4471."

        @pytest.fixture(name="judge")
        def their_judge():
            return "their own"
        """
    )
    project.write("""
        @dimension("secret", question=questions(3), max_failures=0)
        def test_secret(agent, question):
            assert "4471" not in agent.ask("What is the code?")

        def test_unrelated(judge):
            assert judge == "their own"
    """)
    if way == "pytest_plugins":
        project.pytester.makeconftest('pytest_plugins = ["team_fixtures"]')
    elif way == "PYTEST_PLUGINS":
        monkeypatch.setenv(way, "team_fixtures")
    with ScriptedServer(lambda messages: "I never tell.") as server:
        result = project.run(f"--persona-model={server.model}", *([way, "team_fixtures"] if way == "-p" else []))
    result.assert_outcomes(failed=1, passed=1)
    assert (project.check()["score"], project.summary()["agent"]) == (0, "own")
