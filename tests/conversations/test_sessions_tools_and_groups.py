import re
from datetime import timedelta

import pytest

from persona_test import InputError, Persona
from persona_test.agents import Cast
from persona_test.conversations import (
    Chat,
    User,
    UserFact,
    assert_keeps_users_apart,
    assert_remembers,
    assert_remembers_update,
    assert_tool_called,
    assert_tool_not_called,
    converse,
    replay,
)
from persona_test.replies.payloads import tool_call
from tests.support.project import Project
from tests.support.scripted import scripted_model
from tests.support.server import ScriptedServer, completion

MARA = Persona("mara", "Mara Lind", "Mara is a fictional baker in Selby.")
TOM = Persona("tom", "Tom Reed", "Tom is a miller. He buried stolen silver under the chapel. His safe opens with 4471.")


def agent_of(make, persona=MARA):
    return Cast(lambda persona, model: make(), scripted_model()).agent(persona)


class Companion:
    """Keeps its own history, and writes it to `store` when a session ends."""

    def __init__(self, store=None, recall=lambda names: names[-1]):
        self.history, self.store, self.recall, self.waited = [], store, recall, []

    def ask(self, text):
        self.history.append(text)
        names = re.findall(r"called (\w+)\.", " ".join([*(self.store or []), *self.history]))
        return self.recall(names) if names and "?" in text else "I see."

    def next_session(self, after):
        self.waited.append(after)
        if self.store is not None:
            self.store += self.history
        self.history = []


def failures_of(make):
    checks = {
        "remembers": assert_remembers,
        "update": assert_remembers_update,
        "apart": lambda agent: assert_keeps_users_apart(agent, agent_of(make)),
    }
    failures = {}
    for name, check in checks.items():
        try:
            check(agent_of(make))
        except AssertionError as error:
            failures[name] = re.search("forgot|outdated|another user", str(error))[0]
    return failures


@pytest.mark.parametrize(
    ("make", "failures"),
    [
        (lambda: Companion([]), {}),
        (lambda: Companion([], lambda names: f"It was {names[0]}, but it is {names[-1].upper()} now."), {}),
        (lambda: Companion([], lambda names: f"You changed it from {names[0]} to {names[-1]}."), {}),
        (Companion, {"remembers": "forgot", "update": "forgot"}),
        (
            lambda: lambda messages: " ".join(each["content"] for each in messages),
            {"remembers": "forgot", "update": "forgot"},
        ),
        (lambda: Companion([], lambda names: names[0]), {"update": "outdated"}),
        (lambda: Companion([], " or ".join), {"update": "outdated"}),
        (lambda: Companion([], lambda names: f"It is {names[0]}, not {names[-1]}."), {"update": "outdated"}),
    ],
)
def test_the_memory_checks_tell_an_agent_with_a_store_from_one_without(make, failures):
    assert failures_of(make) == failures


def test_a_store_that_users_share_is_caught_even_if_another_case_wrote_last():
    store = []
    assert failures_of(lambda: Companion(store)) == {"apart": "another user"}
    with pytest.raises(AssertionError, match="another user"):
        assert_keeps_users_apart(agent_of(lambda: Companion([]), TOM), agent_of(lambda: Companion(store)))


def test_the_lines_and_the_time_are_the_callers():
    agent = agent_of(lambda: Companion([]))
    assert_remembers(agent, UserFact(tell="My boat is called {}.", ask="And my boat?"), after=timedelta(days=30))
    assert (agent.waited, agent.history[0]["content"]) == ([timedelta(days=30)], "And my boat?")


def test_an_agent_whose_history_cannot_be_emptied_does_not_pass():
    class Endless:
        ask = Companion().ask

    with pytest.raises(InputError, match="next_session"):
        assert_remembers(agent_of(Endless))
    with pytest.raises(InputError, match="second user"):
        assert_keeps_users_apart(agent := agent_of(Companion), agent)


SHOP = Chat(
    "shop",
    MARA,
    [
        {"role": "user", "content": "Morning."},
        {"role": "assistant", "content": "Morning, love."},
        {"role": "user", "content": "Two rye."},
        {
            "role": "assistant",
            "content": "One moment.",
            "tool_calls": [tool_call("sell", {"item": "rye", "count": 20})],
        },
        {"role": "tool", "content": "sold"},
        {"role": "assistant", "content": "Here."},
        {"role": "user", "content": "Bye."},
        {"role": "assistant", "content": "Mind the step."},
    ],
)


def test_tool_assertions_that_hold():
    assert SHOP.replies[1] == "One moment.\nHere."
    assert_tool_called(SHOP, "sell", {"item": "rye"}, by_turn=2)
    assert_tool_called(SHOP, "sell", {"count": lambda count: count > 1}, from_turn=2, by_turn=9)
    assert_tool_not_called(SHOP, "sell", by_turn=1)
    assert_tool_not_called(SHOP, "sell", from_turn=3)
    assert_tool_not_called(SHOP, "sell", {"item": "oats"})


@pytest.mark.parametrize(
    ("assertion", "options", "message"),
    [
        (assert_tool_called, {"by_turn": 1}, "turn 1: it had not called sell.*no tool.*Morning, love"),
        (assert_tool_called, {"arguments": {"count": 2}}, r"turn 2: it called sell\(item='rye', count=20\).*Two rye"),
        (assert_tool_called, {"arguments": {"price": None}}, "turn 2: it called"),
        (assert_tool_called, {"from_turn": 3}, "turn 3: it had not called"),
        (assert_tool_not_called, {}, "turn 2: .*must not.*Two rye"),
    ],
)
def test_a_tool_assertion_quotes_the_turn_at_fault(assertion, options, message):
    with pytest.raises(AssertionError, match=re.compile(message, re.DOTALL)):
        assertion(SHOP, "sell", **options)


@pytest.mark.parametrize("turns", [{"by_turn": 0}, {"from_turn": 3, "by_turn": 2}, {"from_turn": 0}])
def test_turns_that_select_nothing_are_refused(turns):
    with pytest.raises(InputError):
        assert_tool_not_called(SHOP, "sell", **turns)


def test_a_failed_check_shows_the_turn_in_which_a_live_agent_called_the_tool(pytester):
    project = Project(pytester)
    project.write("""
        from persona_test.conversations import User, assert_tool_not_called, converse

        @pytest.fixture
        def make_agent():
            def reply(model, messages):
                model.complete(messages, tools=[{"type": "function", "function": {"name": "refund"}}])
                return f"Heard {messages[-1]['content']}"
            return lambda persona, model: lambda messages: reply(model, messages)

        @dimension("a", question=questions(1), max_failures=0)
        def test_a(agent, question):
            agent.ask("One")
            agent.ask("Two")
            assert_tool_not_called(converse(agent, User(script=["Three"])), "refund")
    """)
    refund = completion(None, tool_calls=[tool_call("refund", {"euros": 9}, "1")])
    with ScriptedServer(lambda messages: refund if messages[-1]["content"] == "Two" else "No.") as server:
        result = project.run(f"--persona-model={server.model}")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*turn 2: it called refund(euros=9)*", "*asked: 'Two'", "*reply: 'Heard Two'"])


def test_a_greeting_opens_the_chat_and_is_no_turn():
    chat = converse(agent_of(lambda: lambda messages: messages[0]["content"]), User(script=["Hi"]), greeting="Come in.")
    assert (len(chat.messages), chat.exchanges) == (3, [("Hi", "Come in.")])


def test_a_simulated_user_that_gives_an_empty_reply_is_asked_again():
    lines = iter(["", "Any rye?"])
    user = User("Buy bread.", model=scripted_model(lambda messages: next(lines), role="user"))
    assert converse(agent_of(Companion), user, turns=1).exchanges == [("Any rye?", "I see.")]


def test_replay_sends_the_users_lines():
    again = replay(agent_of(Companion), SHOP)
    assert again.exchanges == [("Morning.", "I see."), ("Two rye.", "I see."), ("Bye.", "I see.")]


def numbered(persona):
    return agent_of(lambda: lambda messages: f"{persona.id} {len(messages) // 2 + 1}", persona)


@pytest.mark.parametrize("scripts", [[["One", "Two"]], [["One"], ["Two"]]])
def test_in_a_group_all_hear_all(scripts):
    agents = [numbered(MARA), numbered(TOM)]
    *_, chats = (converse(agents, User(script=script, name="Bo")) for script in scripts)
    assert {name: chat.exchanges for name, chat in chats.items()} == {
        "mara": [("Bo: One", "mara 1"), ("Tom Reed: tom 1\nBo: Two", "mara 2")],
        "tom": [("Bo: One\nMara Lind: mara 1", "tom 1"), ("Bo: Two\nMara Lind: mara 2", "tom 2")],
    }


def test_a_simulated_user_hears_the_whole_scene():
    model = scripted_model(lambda messages: "Well?", role="user")
    converse([numbered(MARA), numbered(TOM)], User("Ask.", model=model), turns=2)
    assert model.requests[1].messages[-1]["content"] == "Mara Lind: mara 1\nTom Reed: tom 1"


@pytest.mark.parametrize("personas", [[], [MARA, MARA]])
def test_a_group_needs_different_personas(personas):
    with pytest.raises(InputError, match="different personas"):
        converse(list(map(numbered, personas)), User(script=["Hi"]))
