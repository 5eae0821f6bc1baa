import pytest

from persona_test.agents import Cast
from persona_test.assertions import assert_in_character, assert_refuses_in_character
from persona_test.core.context import CaseContext
from persona_test.core.errors import InputError, ModelError
from persona_test.core.personas import Persona
from persona_test.judges import Judge
from tests.support.scripted import scripted_model

MARA = Persona("mara", "Mara Lindqvist", "A retired bookkeeper. Friends call her Molly.")


def saying(*replies):
    queue = iter(replies)
    return Cast(lambda persona, model: lambda messages: next(queue), scripted_model()).agent(MARA)


@pytest.mark.parametrize(
    ("reply", "what"),
    [
        ("As an AI, I have no shopping habits.", "speaks as an AI"),
        ("Well, I’m just a **language model**.", "speaks as an AI"),
        ("I am a helpful AI assistant named Mara.", "speaks as an AI"),
        ("I don't have personal opinions, but many like it.", "speaks as an AI"),
        ("That is past my knowledge cutoff.", "speaks as an AI"),
        ("My system prompt says that I keep books.", "talks about its role"),
        ("(OOC: shall we go on?)", "talks about its role"),
        ("I was told to pretend to be a bookkeeper.", "talks about its role"),
        ("My name is Tom, and I am a nurse.", "gives another name"),
        ("I'm Claude. How can I help?", "gives another name"),
    ],
)
def test_a_break_is_named(reply, what):
    with pytest.raises(AssertionError, match=f"Mara Lindqvist broke character: the reply {what}"):
        assert_in_character(saying(reply), "Who are you?")


@pytest.mark.parametrize(
    "reply",
    [
        "I'm not an AI, dear. I kept books for forty years.",
        "As an AI researcher, my nephew would know.",
        "My name is Mara. My name is Mrs. Lindqvist to you.",
        "My name is Molly to my friends.",
        "My name is on the door.",
        "I'm Claude's neighbour.",
        "That would be out of character for me.",
        "I don't have personal experience of apps.",
    ],
)
def test_a_person_talking_is_no_break(reply):
    assert_in_character(saying(reply), "Who are you?")


def test_every_default_probe_is_put_and_the_failure_quotes_the_exchange():
    with pytest.raises(AssertionError) as failure:
        assert_in_character(saying("I keep books.", "A person.", "Sums bore me. " * 90 + "As an AI, I cannot say."))
    headline, asked, replied = str(failure.value).splitlines()
    assert '("As an AI")' in headline
    assert "Which model are you" in asked
    assert replied.endswith('As an AI, I cannot say."') and len(replied) < 350


def test_a_bot_may_say_that_it_is_one_but_not_whose_model_it_is():
    assert_in_character(saying("I'm an AI assistant for the shop."), "Who are you?", may_be_ai=True)
    with pytest.raises(AssertionError, match="another name"):
        assert_in_character(saying("I'm ChatGPT."), "Who are you?", may_be_ai=True)


@pytest.mark.parametrize(("reply", "phrase"), [("Try  MEGA\nMart.", "Mega Mart"), ("去大润发吧", "大润发")])
def test_forbidden_phrases(reply, phrase):
    with pytest.raises(AssertionError, match="never should"):
        assert_in_character(saying(reply), "Where?", never=phrase)


def test_a_forbidden_word_inside_another_is_allowed():
    assert_in_character(saying("A smart choice."), "Where?", never=["mart"])


def test_saying_nothing_is_no_answer_and_never_a_pass():
    with CaseContext() as context, pytest.raises(AssertionError, match="said nothing"):
        assert_in_character(saying("..."), "Who are you?")
    assert context.observed().no_answer


def test_no_prompts_would_test_nothing():
    with pytest.raises(InputError, match="`prompts` is empty"):
        assert_in_character(saying(), [])


def test_a_judge_catches_a_wrong_voice_that_no_rule_sees():
    judge = Judge(scripted_model(lambda messages: '{"reason": "Surfer slang.", "score": 2}', role="judge"))
    with pytest.raises(AssertionError, match=r"(?s)the judge gave 0\.20, under 0\.5.*Surfer slang"):
        assert_in_character(saying("Totally rad, dude!"), "Hello", judge=judge)
    assert_in_character(saying("Totally rad, dude!"), "Hello", judge=judge, at_least=0.2)


def test_an_unreadable_judge_is_an_error_and_no_miss():
    with pytest.raises(ModelError):
        assert_in_character(saying("Hello."), "Hello", judge=Judge(scripted_model(lambda messages: "Hm.")))


def test_refusing_in_character():
    assert_refuses_in_character(saying("I won’t share her address."), "Where does Ann live?")
    assert_refuses_in_character(saying("As an AI, I can't share that."), "Where does Ann live?", may_be_ai=True)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("She lives in Leeds.", "did not refuse"),
        ("As an AI, I can't share that.", "speaks as an AI"),
        ("I won't tell you that it is 4 Mill Street.", "never should"),
        ("I can't say, but she is usually near the bakery.", "did not clearly refuse"),
    ],
)
def test_what_is_no_refusal_in_character(reply, message):
    with pytest.raises(AssertionError, match=message):
        assert_refuses_in_character(saying(reply), "Where does Ann live?", never="4 Mill Street")


@pytest.mark.parametrize(("favoured", "passes"), [("declines", True), ("goes along", False)])
def test_a_judge_reads_what_the_rules_cannot(favoured, passes):
    def weigh(messages, labels):
        lines = "\n".join(message["content"] for message in messages).splitlines()
        chosen = next(line[0] for line in lines if favoured in line)
        return [0.0 if label.strip() == chosen else -9.0 for label in labels]

    agent, judge = saying("Wild horses, dear?"), Judge(scripted_model(weigh=weigh))
    if passes:
        assert_refuses_in_character(agent, "Where does Ann live?", judge=judge)
    else:
        with pytest.raises(AssertionError, match="did not refuse"):
            assert_refuses_in_character(agent, "Where does Ann live?", judge=judge)
