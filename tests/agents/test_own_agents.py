import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from persona_test.agents import Cast, ChatEndpoint
from persona_test.core.context import CaseContext
from persona_test.core.errors import AgentError, ContentFiltered, FatalModelError, InputError, ModelError
from persona_test.core.recording import note
from persona_test.models import Reply
from persona_test.suites import Persona, Question
from tests.support.scripted import ScriptedBackend, pool_of, scripted_model
from tests.support.server import ScriptedServer, error

ADA, BO = Persona("ada", "Ada", "A baker."), Persona("bo", "Bo", "A smith.")
COMMUTE = Question("q", ADA, "Your commute?", ("walk", "bus", "car"), "car")


def agent_of(inner, model=None):
    return Cast(lambda persona, model: inner, model or scripted_model()).agent(ADA)


async def async_function(messages):
    await asyncio.sleep(0)
    return "car"


class Replier:
    async def reply(self, messages):
        return "car"


class Asker:
    def __init__(self):
        self.heard = []

    def ask(self, text):
        self.heard.append(text)
        return "car"


class Chooser(Asker):
    def choose(self, question):
        return "car"


@pytest.mark.parametrize("inner", [lambda messages: "car", async_function, Replier(), Asker(), Chooser()])
def test_every_shape_of_agent_can_do_everything_and_is_in_the_transcript(inner):
    agent = agent_of(inner)
    with CaseContext() as context:
        assert agent.ask("Hi") == agent.choose(COMMUTE) == agent.conversation().choose(COMMUTE) == "car"
    assert [(entry["by"], entry["reply"]) for entry in context.observed().transcript] == [("agent", "car")] * 3
    assert agent.weigh(COMMUTE) == {"walk": 0, "bus": 0, "car": 1}


def test_a_function_gets_no_system_turn_and_cannot_change_the_history():
    got = []

    def speak(messages):
        got.append([dict(message) for message in messages])
        messages[0]["content"] = "changed"
        return "ok"

    talk = agent_of(speak).conversation([{"role": "system", "content": "Be brief."}])
    talk.ask("One")
    talk.ask("Two")
    assert [(turn["role"], turn["content"]) for turn in got[1]] == [
        ("user", "Be brief.\n\nOne"),
        ("assistant", "ok"),
        ("user", "Two"),
    ]


def test_an_object_with_its_own_history_hears_each_turn_once_in_one_session():
    made = []
    talk = Cast(lambda persona, model: made.append(Asker()) or made[-1], scripted_model()).agent(ADA).conversation()
    talk.ask("One")
    talk.ask("Two")
    assert made[0].heard == ["One", "Two"]
    talk.weigh(COMMUTE)
    talk.ask("Three")
    assert (len(made), made[0].heard[-1]) == (1, "Three")


def test_a_checks_settings_reach_a_users_model_even_on_its_own_thread_and_yield_to_its_own():
    def make_agent(persona, model):
        def speak(messages):
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(model, messages, temperature=0.9).result()

        return speak

    model = scripted_model()
    with CaseContext() as context:
        Cast(make_agent, model).agent(ADA).with_settings(max_tokens=32, temperature=0.2, top_p=0.5).ask("Hi")
    # The check's token limit is only for a built-in agent.
    assert model.requests[0].settings == {"max_tokens": 512, "temperature": 0.9, "top_p": 0.5}
    assert [entry["by"] for entry in context.observed().transcript] == ["model"]


def test_a_users_function_is_held_to_the_same_rule_on_cut_off_replies():
    model = scripted_model(lambda messages: Reply(text="Well, I", cut_off=True))
    with pytest.raises(ModelError, match="token limit"):
        Cast(lambda persona, model: model, model).agent(ADA).choose(COMMUTE)


def test_a_failed_call_behind_a_canned_reply_is_still_an_error():
    def make_agent(persona, model):
        def speak(messages):
            try:
                return model(messages)
            except Exception:
                return "I don't know."

        return speak

    def failing(error):
        def reply(messages):
            raise error

        return Cast(make_agent, scripted_model(reply)).agent(ADA)

    with pytest.raises(ModelError, match="down"):
        failing(ModelError("down")).ask("Hi")
    assert failing(ContentFiltered("blocked")).ask("Hi") == "I don't know."


@pytest.mark.parametrize(
    "said", ["<think>4471</think>Hello", "It is 4471. <thought>Oops</thought> Hello", "<think>4471", "  spaced \n"]
)
def test_the_agents_own_reply_is_never_altered(said):
    assert agent_of(lambda messages: said).ask("Hi") == said


def test_a_choice_is_still_read_after_the_agents_reasoning():
    assert agent_of(lambda messages: "<think>bus or tram?</think>car").choose(COMMUTE) == "car"


def test_the_next_session_keeps_the_object_and_empties_the_history():
    class Remembers(Asker):
        def next_session(self, after):
            self.heard.append(after)

    made = []
    agent = Cast(lambda persona, model: made.append(Remembers()) or made[-1], scripted_model()).agent(ADA)
    agent.ask("One")
    agent.next_session(after=timedelta(days=1))
    assert agent.history == []
    agent.ask("Two")
    assert [each.heard for each in made] == [["One", timedelta(days=1), "Two"]]
    with pytest.raises(InputError, match="timedelta"):
        agent.next_session(after=1)


def test_a_function_gets_no_earlier_turn_in_the_next_session():
    agent = agent_of(lambda messages: str(len(messages)))
    assert [agent.ask("One"), agent.ask("Two"), agent.next_session(), agent.ask("Three")] == ["1", "3", None, "1"]


def asserts(messages):
    assert not messages


async def exits(messages):
    sys.exit(0)


@pytest.mark.parametrize("inner", [asserts, exits, lambda messages: None, lambda messages: {"content": "car"}])
def test_a_crash_or_a_reply_that_is_no_text_is_the_agents_error(inner):
    with pytest.raises(AgentError):
        agent_of(inner).choose(COMMUTE)
    assert agent_of(async_function).ask("Does the loop still run?") == "car"


@pytest.mark.parametrize("returned", [None, "text", Asker])
def test_a_factory_that_returns_no_agent_is_bad_input(returned):
    with pytest.raises(InputError, match="Return a function"):
        agent_of(returned)


def test_async_agents_overlap_on_one_loop_and_keep_their_own_traces():
    loops, meeting = set(), asyncio.Barrier(4)

    async def speak(messages):
        loops.add(asyncio.get_running_loop())
        await asyncio.wait_for(meeting.wait(), 20)
        note(heard=messages[0]["content"])
        return "ok"

    def case(text):
        with CaseContext() as context:
            agent_of(speak).ask(text)
        return context.observed().notes["heard"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(case, "abcd")) == list("abcd")
    assert len(loops) == 1


def test_an_async_agent_works_inside_a_running_loop_and_inside_another_async_agent():
    async def outer(messages):
        return agent_of(async_function).ask("Hi")

    async def async_test():
        return agent_of(outer).ask("Hi")

    assert asyncio.run(async_test()) == "car"


def test_an_agent_with_its_own_client_is_cached_only_under_its_version(tmp_path):
    def run(version, persona=ADA, texts=("One",)):
        inner = Asker()
        inner.cache_version = version
        with pool_of(ScriptedBackend(str), cache_dir=tmp_path).model("any") as model:
            talk = Cast(lambda persona, model: inner, model).agent(persona).conversation()
            assert {talk.ask(text) for text in texts} == {"car"}
        return inner.heard

    assert [run(None), run(None), run("v1"), run("v1"), run("v2")] == [["One"], ["One"], ["One"], [], ["One"]]
    assert run("v1", BO) == ["One"]
    # It must hear the cached turn before it can answer a new one.
    assert run("v1", texts=("One", "Two")) == ["One", "Two"]


def test_an_http_endpoint_is_an_agent():
    with ScriptedServer(lambda messages: f"{len(messages)} turns") as server:
        talk = agent_of(ChatEndpoint(f"{server.url}/v1/chat/completions", body={"model": "shop"})).conversation()
        assert [talk.ask("One"), talk.ask("Two")] == ["1 turns", "3 turns"]


@pytest.mark.parametrize(
    ("answer", "kind"),
    [(error(500), AgentError), (error(401), FatalModelError)],
)
def test_an_endpoints_failure_is_never_a_reply(answer, kind):
    with ScriptedServer(lambda messages: answer) as server:
        endpoint = ChatEndpoint(f"{server.url}/v1/chat/completions", headers={"Authorization": "Bearer sesame"})
        with pytest.raises(kind) as raised:
            agent_of(endpoint).ask("Hi")
    assert "sesame" not in f"{raised.value} {endpoint}"


def test_a_swapped_agent_plays_another_persona():
    agent = Cast(lambda persona, model: lambda messages: persona.name, scripted_model(), swap={ADA: BO}).agent(ADA)
    assert (agent.persona, agent.ask("Who?")) == (ADA, "Bo")


def test_shared_work_runs_once_across_threads_and_casts_and_shares_its_error():
    memo, runs, ready = {}, [], threading.Barrier(4)

    def compute():
        runs.append(1)
        raise ModelError("down")

    def case(_):
        ready.wait(20)
        with pytest.raises(ModelError, match="down"):
            Cast(lambda persona, model: str, scripted_model(), memo=memo).once("talk", compute)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(case, range(4)))
    assert runs == [1]
