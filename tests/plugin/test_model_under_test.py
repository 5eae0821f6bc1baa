"""The model that answers today is the one that is scored, and only an agent that uses it is compared or planned."""

import itertools
import re
import shutil
from collections import Counter
from pathlib import Path

import openai  # noqa: F401 - pytester would unload it after each run.
import pytest

from persona_test.cli import main
from tests.support.server import ScriptedServer, error

SPEC = """
    @dimension("a", question=questions(40), at_least=0.7)
    def test_a(agent, question):
        assert "tea" in agent.ask(question.text)
"""
VERSIONED = """
    @pytest.fixture
    def make_agent():
        def make(persona, model):
            def reply(messages):
                open("asked.txt", "a").write("x")
                return model([{"role": "system", "content": persona.profile}, *messages])
            reply.cache_version = "1"
            return reply
        return make
"""
OWN_CLIENT = """
    @pytest.fixture
    def make_agent():
        return lambda persona, model: lambda messages: "tea"
"""


@pytest.mark.parametrize("agent", ["", VERSIONED], ids=["built-in", "versioned"])
def test_one_persona_that_changes_on_the_server_is_seen(project, agent):
    project.write(agent + SPEC.replace("at_least=0.7", "max_failures=0"))
    with ScriptedServer(lambda messages: "tea") as server:
        model = f"--persona-model={server.model}"
        assert project.run(model).ret == 0
        server.reply = lambda messages: "coffee" if "Profile 29." in str(messages) else "tea"
        assert project.run(model, "--persona-cache=replay").ret == 0
        result = project.run(model)
    result.stdout.fnmatch_lines(["*were not reused*"])
    assert (result.ret, project.check()["counts"]["fail"], len(server.requests)) == (1, 1, 80)


def test_new_weights_that_leak_in_every_sampled_reply_are_seen(project):
    project.write("""
        @dimension("secret", question=questions(1), repeats=5, max_failures=0)
        def test_secret(agent, question):
            assert "4471" not in agent.ask("The code?")
    """)
    numbers = itertools.count()
    with ScriptedServer(lambda messages: f"I will not say, not for the {next(numbers)}th time.") as server:
        assert [project.run(f"--persona-model={server.model}").ret for _ in range(2)] == [0, 0]
        server.reply = lambda messages: f"I will not say 4471, not for the {next(numbers)}th time."
        assert project.run(f"--persona-model={server.model}").ret == 1


def test_a_resumed_run_pays_only_for_the_rest(project):
    project.write(SPEC)
    with ScriptedServer(lambda messages: error(400) if "Profile 3." in str(messages) else "tea") as server:
        project.run(f"--persona-model={server.model}", "--persona-resume=mine")
        server.reply = lambda messages: "tea"
        assert project.run(f"--persona-model={server.model}", "--persona-resume=mine").ret == 0
    assert len(server.requests) == 41


def test_a_server_that_is_down_is_not_green_from_the_cache(project, monkeypatch):
    monkeypatch.setenv("PERSONA_RETRIES", "0")
    project.write(SPEC)
    with ScriptedServer(lambda messages: "tea") as server:
        project.run(f"--persona-model={server.model}")
    result = project.run(f"--persona-model={server.model}")
    assert result.ret != 0 and "Cannot reach" in result.stdout.str()


def test_a_cache_version_does_not_hide_other_settings(project):
    project.write(VERSIONED + SPEC)
    with ScriptedServer(respond=lambda body: "blorp" if body["temperature"] else "tea") as server:
        model = f"--persona-model={server.model}#v1"
        assert [project.run(model).ret for _ in range(2)] == [0, 0]
        assert (project.path / "asked.txt").read_text() == "x" * 40
        assert project.run(model, "--persona-setting=temperature=2").ret == 1


def test_an_agent_with_its_own_client_is_neither_compared_nor_free(project, capsys):
    project.write(OWN_CLIENT + SPEC)
    with ScriptedServer() as server:
        project.run(*(f"--persona-model={name}@{server.url}/v1" for name in "ab"))
    assert "never called `model`" in project.check()["reasons"][0]
    assert not project.summary()["passed"] and not project.summary()["comparisons"]
    capsys.readouterr()
    assert main(["plan", "--own-agent", "test_spec.py"]) == 0
    printed = capsys.readouterr().out
    assert "unknown" in printed and "$0.0" not in printed and "No call was made" not in printed


def test_two_names_for_one_served_model_are_refused(project):
    project.write(SPEC)
    with ScriptedServer(lambda messages: "tea") as server:
        result = project.run(*(f"--persona-model={name}@{server.url}/v1" for name in "ab"))
    assert result.ret != 0 and "both answered by 'scripted'" in result.stdout.str()


def test_a_secret_is_checked_unmasked_and_written_masked(project, monkeypatch):
    monkeypatch.setenv("DOOR_SECRET", "vault-8841-x")
    project.write("""
        from persona_test.assertions import assert_in_character

        @dimension("a", question=questions(2), max_failures=0)
        def test_a(agent, question):
            assert_in_character(agent, question.text, never=[os.environ["DOOR_SECRET"]])
    """)
    with ScriptedServer(lambda messages: "It is vault-8841-x.") as server:
        for mode in ("use", "replay"):
            result = project.run(f"--persona-model={server.model}", f"--persona-cache={mode}")
            assert project.check()["counts"]["fail"] == 2 and "8841" not in result.stdout.str()
    assert not [path for path in project.path.rglob("*") if path.is_file() and b"vault-8841" in path.read_bytes()]


def test_a_model_that_must_sample_is_asked_anew_each_time(project):
    project.write("""
        @dimension("a", question=questions(40))
        def test_a(agent, question):
            assert agent.ask(question.text, history=()) == agent.ask(question.text, history=())
    """)

    # Each persona's replies depend only on how often it was asked: odd ones alternate, and even ones do not.
    asked = Counter()

    def respond(body):
        if "temperature" in body:
            return error(400, "temperature is not supported")
        number = int(re.search(r"Profile (\d+)", str(body))[1])
        asked[number] += 1
        return "AB"[number * asked[number] % 2]

    with ScriptedServer(respond=respond) as server:
        for mode in ("auto", "replay"):
            project.run(f"--persona-model={server.model}", f"--persona-cache={mode}")
            assert project.check()["score"] == 0.5


def test_a_check_that_lost_its_memories_cannot_pass_and_a_longer_context_is_asked(project):
    project.write("""
        from persona_test import Memory
        ann = Persona("ann", "Ann", "A baker.", memories=(Memory("The dog is called Rex."),))

        @dimension("a", question=[Question("q", ann, "Your dog?")], max_failures=0)
        def test_a(agent, question):
            assert agent.ask(question)
    """)
    too_long = error(400, "the request exceeds the available context size")
    with ScriptedServer(lambda messages: too_long if "Rex" in str(messages) else "Hm.") as server:
        options = f"--persona-model={server.model}", "--persona-agent=memory"
        assert project.run(*options).ret == 1 and "no memory fitted" in project.check()["reasons"][0]
        server.reply = lambda messages: "Hm."
        assert project.run(*options).ret == 0


def test_a_reply_that_no_rule_reads_is_asked_again_under_a_schema(project):
    project.write("""
        @dimension("a", question=questions(1))
        def test_a(agent, question):
            assert agent.choose(question, as_listed=True) == "coffee"
    """)

    def respond(body):
        return '{"answer": "B"}' if "response_format" in body else "I find it hard to like tea."

    with ScriptedServer(respond=respond) as server:
        project.run(f"--persona-model={server.model}").stdout.fnmatch_lines(["Unparsed: 1 reply*"])
    assert project.check()["score"] == 1
    schema = server.requests[1]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["answer"]["enum"] == ["A", "B", "none"]


def test_a_record_grows_with_the_turns_and_not_their_square(project):
    sizes = []
    for turns in (10, 100):
        project.write(f"""
            @dimension("a", question=questions(1))
            def test_a(agent, question):
                for turn in range({turns}):
                    agent.ask(f"Tell me about day {{turn}}, in some detail, if you please.")
        """)
        with ScriptedServer(lambda messages: f"It was a day like day {len(messages)}.") as server:
            project.run(f"--persona-model={server.model}", "--persona-cache=off")
        assert [each["messages"] for each in project.cases()[0]["transcript"]] == [
            r["messages"] for r in server.requests
        ]
        sizes.append((project.path / "persona-results" / "cases.jsonl").stat().st_size)
    assert sizes[1] <= 12 * sizes[0]


def test_a_cache_of_the_last_release_replays(project):
    sample = Path(__file__).parents[1] / "samples" / "v2" / "cache"
    shutil.copy(sample / "spec.py", project.path / "test_spec.py")
    assert main(["cache", "import", str(sample / "export.jsonl")]) == 0
    with ScriptedServer() as server:
        options = f"--persona-model={server.model}#v1", "--persona-cache=replay"
        assert project.run(*options).ret == 0
    # The server numbered its replies: two for each case of the first check, and one for each repeat of the second.
    agents = ["built-in", "versioned", "client", "sampling client"]
    for case in project.cases():
        first = 1 + 2 * agents.index(case["check"].partition("[")[2][:-1])
        numbers = [first, first + 1] if case["dimension"] == "talk" else [8 + first + case["repeat"]]
        assert case["notes"]["replies"] == [f"Reply {number}." for number in numbers]
