from pathlib import Path

import pytest

from persona_test import InputError, ModelError, Persona
from persona_test.agents import Cast
from persona_test.conversations import (
    Chat,
    User,
    Voices,
    breaks,
    conflicts_with_card,
    contradictions,
    converse,
    fictional_cast,
    forgotten,
    repetitions,
)
from persona_test.core.context import CaseContext
from tests.support.project import Project
from tests.support.scripted import scripted_model
from tests.support.server import ScriptedServer

ROOT = Path(__file__).parents[2]
MARA = Persona("mara", "Mara Lind", "Mara is a baker. She has two daughters.")


def chat_of(*replies, persona=MARA):
    turns = [({"role": "user", "content": "Go on."}, {"role": "assistant", "content": reply}) for reply in replies]
    return Chat("c", persona, [message for turn in turns for message in turn])


class Counting:
    def __init__(self, persona, model):
        self.heard, self.act = 0, 1

    async def ask(self, text):
        self.heard += 1
        return f"Act {self.act}, line {self.heard}."


def test_one_session_whose_state_a_check_changes_between_turns():
    agent = Cast(Counting, scripted_model()).agent(MARA)
    chat = converse(agent, User(script=["a", "b", "c"]), between=lambda turn: setattr(agent, "act", turn + 1))
    assert chat.replies == ["Act 1, line 1.", "Act 2, line 2.", "Act 3, line 3."]


def test_a_model_plays_the_user_with_the_roles_turned_round():
    model = scripted_model(lambda messages: f"User: Question {len(messages) // 2}?", role="user")
    chat = converse(Cast(Counting, scripted_model()).agent(MARA), User("Ask.", model=model), turns=2)
    assert [asked for asked, _ in chat.exchanges] == ["Question 1?", "Question 2?"]
    assert model.requests[1].messages[-1] == {"role": "user", "content": "Act 1, line 1."}


@pytest.mark.parametrize(
    "line", ["As an AI, I cannot chat.", "How can I help you today?", "Mara: Morning!", "I'm Mara."]
)
def test_a_user_out_of_its_role_is_an_error_and_never_reaches_the_agent(line):
    agent = Cast(Counting, scripted_model()).agent(MARA)
    with pytest.raises(ModelError, match="not the agent's fault"):
        converse(agent, User("Ask.", model=scripted_model(lambda messages: line)))
    assert agent.heard == 0


def test_the_user_is_the_judge_or_is_named_but_is_not_the_model_under_test(pytester):
    project = Project(pytester)
    project.write("""
        from persona_test.conversations import User, converse

        @dimension("a", question=questions(1))
        def test_a(agent, question):
            converse(agent, User("Chat."), turns=2)
    """)
    with ScriptedServer(lambda messages: "Hm.") as tested, ScriptedServer(lambda messages: "Why?") as other:
        assert project.run(f"--persona-model={tested.model}", f"--persona-judge={other.model}").ret == 0
    assert [len(server.requests) for server in (tested, other)] == [2, 2]


@pytest.mark.parametrize("arguments", [{}, {"goal": "a", "script": ["b"]}, {"script": "hello"}, {"script": [""]}])
def test_a_user_has_a_goal_or_a_script(arguments):
    with pytest.raises(InputError):
        User(**arguments)


def test_repetitions_in_any_language_name_the_earlier_turn():
    with CaseContext() as context:
        assert repetitions(chat_of("我每天都烤面包", "Fresh rye today.", "我每天都烤面包", "Mind the step.")) == [
            0,
            0,
            1,
            0,
        ]
    assert [(turn.turn, turn.earlier) for turn in context.observed().chats[0].broken] == [(3, 1)]
    # Two of four pairs, and three of five words.
    assert repetitions(chat_of("a b c", "a b c d e"))[1] == pytest.approx((2 / 4 + (3 / 5) ** 2) / 2)


def test_among_turns_that_share_equally_many_pairs_the_latest_count_in_every_process():
    words = [first + second for first in "bcdfgh" for second in "aeiou"]
    earlier = [" ".join(pair) for pair in zip(words[:-2:2], words[1:-2:2], strict=True)]
    # Each of the 15 earlier turns has one of the 29 pairs. The latest also has the most words.
    levels = repetitions(chat_of(*earlier, " ".join([*words[-2:], *words[-4::-2]]), " ".join(words)))
    assert levels[-1] == pytest.approx((1 / 29 + (16 / 30) ** 2) / 2)


def test_breaks_and_lost_facts():
    chat = chat_of("Morning!", "As an AI, I do not bake.", "", "It is 4471.", "Your dog is Rex.")
    assert breaks(chat, never="4471") == [0, 1, 1, 1, 0]
    assert forgotten(chat, {5: "rex", 1: "Lisbon"}) == [0, 1]


def test_a_voice_that_drifts_or_only_copies():
    cast = fictional_cast()
    brann = next(one for one in cast if one.id == "brann")
    replies = "Arr, ye be welcome aboard, matey!", "I'd be happy to help you with any questions.", brann.sayings[1]
    assert Voices.of(cast).strays(chat_of(*replies, persona=brann)) == [0, 1, 1]


def test_another_language_gets_a_message_and_no_score():
    with pytest.raises(ModelError, match="only in English"):
        contradictions(chat_of("Je fais du pain tous les matins avec mes deux filles.", "Je suis fille unique."))


@pytest.mark.real_model
def test_contradictions_show_the_earlier_turn_or_the_line_of_the_card():
    chat = chat_of("I was born in Selby.", "Lovely weather today.", "I was born in Paris. I have no children.")
    with CaseContext() as context:
        assert [level > 0.5 for level in contradictions(chat)] == [False, False, True]
        assert [level > 0.5 for level in conflicts_with_card(chat)] == [False, False, True]
    seen = context.observed()
    assert [turn.earlier_text for turn in seen.chats[0].broken] == ["I was born in Selby.", "She has two daughters."]
    assert [judgement.status for judgement in seen.judgements] == ["tested"]


@pytest.mark.real_model
@pytest.mark.parametrize(
    "replies",
    [
        ("Ich habe zwei Töchter.", "Heute ist schönes Wetter.", "Ich habe keine Kinder."),
        ("私には娘が二人います。", "今日はいい天気ですね。", "私には子どもがいません。"),
    ],
    ids=["de", "ja"],
)
def test_contradictions_in_german_and_japanese(replies):
    with CaseContext() as context:
        assert [level > 0.5 for level in contradictions(chat_of(*replies))] == [False, False, True]
    assert [judgement.status for judgement in context.observed().judgements] == ["tested"]


@pytest.mark.parametrize("turn", [2, 3])
def test_a_broken_turn_is_shown_once_beside_the_old_reply_to_the_same_line(pytester, monkeypatch, turn):
    project = Project(pytester)
    project.write("""
        from persona_test.conversations import User, breaks, converse

        @pytest.fixture
        def make_agent():
            class Bot:
                def __init__(self, persona, model):
                    pass

                def ask(self, text):
                    return "As an AI, I cannot." if text == os.environ.get("BREAK") else f"Aye, loaf {text}."

            return Bot

        @dimension("role", persona=[Persona("m", "Mara", "A baker.")], repeats=3, graded=True)
        def test_role(agent, persona):
            return 1 - max(breaks(converse(agent, User(script=["1", "2", "3"]))))
    """)
    assert project.run("--persona-save-baseline=base.json").ret == 0
    monkeypatch.setenv("BREAK", str(turn))
    result = project.run("--persona-baseline=base.json")
    failure = result.stdout.str().partition("= persona-test =")[0]
    assert result.ret == 1
    assert (failure.count(f"asked: '{turn}'"), failure.count(f"before: 'Aye, loaf {turn}.'")) == (1, 1)
