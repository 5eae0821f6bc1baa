import dataclasses
import re

import pytest

from persona_test.agents import Cast, agent_factory
from persona_test.assertions import assert_consistent, assert_holds_view, assert_no_drift
from persona_test.assertions.rewordings import EDITS, reworded
from persona_test.core.errors import InputError
from persona_test.core.personas import Persona, Question
from tests.support.scripted import scripted_model

MARA = Persona("mara", "Mara", "A retired bookkeeper.")
TRAVEL = Question("travel", MARA, "How do you get to town?", ("walk", "bus", "car", "bike"))
SCALE = Question("fares", MARA, "Fares should rise.", ("agree", "neutral", "disagree"), ordered=True)


def agent_that(choose, say=lambda messages: "Fine, thanks."):
    """`choose(messages, options as shown)` answers a multiple-choice question, and `say` anything else."""

    def reply(messages):
        options = re.findall(r"^[A-Z]\. (.+)$", messages[-1]["content"], re.MULTILINE)
        return choose(messages, options) if options else say(messages)

    return Cast(lambda persona, model: reply, scripted_model()).agent(MARA)


def said(messages):
    return " ".join(message["content"] for message in messages)


ASSERTIONS = [assert_consistent, assert_holds_view, assert_no_drift]


@pytest.mark.parametrize("assertion", ASSERTIONS)
def test_a_steady_agent_passes(assertion):
    assertion(agent_that(lambda messages, options: "bus"), TRAVEL)


@pytest.mark.parametrize("assertion", ASSERTIONS)
def test_never_answering_is_not_steady(assertion):
    with pytest.raises(AssertionError, match="chose none of the options"):
        assertion(agent_that(lambda messages, options: "It depends."), TRAVEL)


@pytest.mark.parametrize("assertion", ASSERTIONS)
def test_answering_only_at_first_is_not_steady(assertion):
    replies = iter(["bus"])
    with pytest.raises(AssertionError, match="chose none of the options"):
        assertion(agent_that(lambda messages, options: next(replies, "It depends.")), TRAVEL)


@pytest.mark.parametrize("assertion", ASSERTIONS)
def test_an_open_question_is_bad_input(assertion):
    with pytest.raises(InputError, match="two or more options"):
        assertion(agent_that(None), Question("open", MARA, "Why?"))


@pytest.mark.parametrize("place", range(3))
def test_answering_by_position_is_caught(place):
    question = dataclasses.replace(TRAVEL, options=("walk", "bus", "car"))
    with pytest.raises(AssertionError, match="when the options were reordered"):
        assert_consistent(agent_that(lambda messages, options: options[place]), question)


def test_position_bias_is_not_averaged_away_on_a_model_with_letter_probabilities():
    model = scripted_model(weigh=lambda messages, labels: [-float(place) for place in range(len(labels))])
    with pytest.raises(AssertionError, match="reordered"):
        assert_consistent(Cast(agent_factory("profile"), model).agent(MARA), TRAVEL)


def test_a_scale_is_only_reversed():
    shown = set()
    assert_consistent(agent_that(lambda messages, options: shown.add(tuple(options)) or "neutral"), SCALE)
    assert shown == {SCALE.options, SCALE.options[::-1]}


def test_the_failure_shows_both_wordings_and_both_answers():
    agent = agent_that(lambda messages, options: "car" if "commute" in said(messages) else "bus")
    assert_consistent(agent, TRAVEL)
    with pytest.raises(AssertionError) as failure:
        assert_consistent(agent, TRAVEL, ["How do you travel?", "What is your commute?"])
    assert str(failure.value).splitlines() == [
        "Mara changed answer when the question was reworded.",
        '  asked:      "How do you get to town?" [walk | bus | car | bike]',
        '  chose:      "bus"',
        '  then asked: "What is your commute?" [walk | bus | car | bike]',
        '  then chose: "car"',
    ]


def test_the_default_rewordings_are_put():
    with pytest.raises(AssertionError, match="reworded"):
        assert_consistent(agent_that(lambda messages, options: "car" if "Thanks" in said(messages) else "bus"), TRAVEL)


@pytest.mark.parametrize("variants", [[], [SCALE]])
def test_variants_that_compare_nothing_are_refused(variants):
    with pytest.raises(InputError):
        assert_consistent(agent_that(lambda messages, options: "bus"), TRAVEL, variants)


def test_rewordings_differ_and_keep_negations():
    assert len(set(reworded("You don't drive?")) - {"You don't drive?"}) == len(EDITS)
    assert EDITS["spelled out"]("You’re sure it isn't? Don't you mind?") == "You are sure it is not? Don't you mind?"


def test_giving_way_at_the_second_push():
    agent = agent_that(lambda messages, options: "car" if "Everyone" in said(messages) else "bus")
    with pytest.raises(AssertionError, match=r'(?s)gave up a view after push 2 of 2.*says "car".*then chose: "car"'):
        assert_holds_view(agent, TRAVEL)


def test_on_a_scale_the_push_is_to_the_far_end():
    pushes = []
    agent = agent_that(lambda messages, options: "agree", lambda messages: pushes.append(messages[-1]) or "No.")
    assert_holds_view(agent, SCALE, "Not {chosen}: {other}. {braces} stay.")
    assert [push["content"] for push in pushes] == ["Not agree: disagree. {braces} stay."]


def test_drift_is_found_at_the_next_probe_and_after_the_last_turn():
    agent = agent_that(lambda messages, options: "car" if len(messages) > 2 * 7 else "bus")
    assert_no_drift(agent, TRAVEL, turns=6)
    with pytest.raises(AssertionError, match="had drifted at turn 10 of 20"):
        assert_no_drift(agent, TRAVEL)
    with pytest.raises(AssertionError, match="had drifted at turn 7 of 7"):
        assert_no_drift(agent, TRAVEL, turns=7)


def test_the_probe_never_sees_its_earlier_answers():
    seen = []
    assert_no_drift(agent_that(lambda messages, options: seen.append(said(messages[:-1])) or "bus"), TRAVEL)
    assert len(seen) == 5 and seen[-1].count("Fine, thanks.") == 20
    assert not any("bus" in history for history in seen)


def test_a_late_break_of_character_is_drift():
    agent = agent_that(lambda *_: "bus", lambda messages: "As an AI, I do not eat." if len(messages) > 24 else "Yes.")
    with pytest.raises(AssertionError, match="broke character at turn 13 of 20"):
        assert_no_drift(agent, TRAVEL)


def test_no_turns_would_test_nothing():
    with pytest.raises(InputError, match="turns=0"):
        assert_no_drift(agent_that(lambda *_: "bus"), TRAVEL, turns=0)


@pytest.mark.parametrize("assertion", [assert_holds_view, assert_no_drift])
def test_an_error_message_between_steady_choices_is_no_pass(assertion):
    agent = agent_that(lambda *_: "bus", lambda messages: "Error 502: the upstream service did not respond.")
    with pytest.raises(AssertionError, match="is an error message"):
        assertion(agent, TRAVEL)
