import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from persona_test.core.errors import InputError
from persona_test.core.personas import Memory, Persona, Question
from persona_test.strategies import model_settings, option_orders, personas, questions, rewordings
from persona_test.strategies._personas import sentences

MEMORIES = tuple(Memory("I crashed the van." if day == 137 else f"Day {day} was quiet.") for day in range(400))
MARA = Persona("mara", "Mara", "She keeps books. She hates buses! She has a cat.", {"age": "71", "town": "Y"}, MEMORIES)
TOM = Persona("tom", "Tom", "A nurse.")
TRAVEL = Question(
    "travel", MARA, "How do you get to town?", ("walk", "bus", "car", "bike"), "walk", context="Hi. Rain."
)
SCALE = Question("fares", TOM, "Fares should rise, and soon.", ("agree", "neutral", "disagree"), ordered=True)


def smallest(strategy, fails):
    """The example that a user would be shown."""
    failures = []

    @model_settings
    @given(strategy)
    def check(example):
        if fails(example):
            failures.append(example)
            raise AssertionError

    with pytest.raises(AssertionError):
        check()
    return failures[-1]


def drawn(strategy):
    examples = []

    @model_settings
    @given(strategy)
    def collect(example):
        examples.append(example)

    collect()
    return examples


def test_a_persona_shrinks_to_the_sentence_that_matters():
    found = smallest(personas([MARA, TOM]), lambda persona: "buses" in persona.profile)
    assert found == Persona("mara", "Mara", "She hates buses!")


def test_memories_shrink_to_the_one_that_matters():
    found = smallest(personas([MARA]), lambda persona: any("van" in memory.text for memory in persona.memories))
    assert (found.profile, found.memories) == ("", (MEMORIES[137],))


def test_a_fictional_persona_shrinks_to_one_trait():
    found = smallest(personas(), lambda persona: "temper" in persona.traits)
    assert (found.name, found.profile) == ("Ann Lee", "People find you calm.")


def test_a_question_shrinks_to_two_options_and_loses_its_recorded_answer():
    found = smallest(questions([SCALE, TRAVEL]), lambda question: "car" in question.options)
    assert (found.options, found.context, found.persona.profile, found.answer) == (("walk", "car"), "", "", None)


def test_a_scale_keeps_every_step_and_takes_other_personas():
    examples = drawn(questions([SCALE], personas=personas()))
    assert {(question.options, question.persona.id) for question in examples} == {(SCALE.options, "fictional")}


def test_orders_are_permutations_and_a_scale_is_only_reversed():
    orders = {question.options for question in drawn(option_orders(TRAVEL))}
    assert len(orders) > 10 and {tuple(sorted(order)) for order in orders} == {tuple(sorted(TRAVEL.options))}
    assert {question.options for question in drawn(option_orders(SCALE))} == {SCALE.options, SCALE.options[::-1]}


def test_a_rewording_shrinks_to_the_one_edit_that_matters():
    found = smallest(rewordings(TRAVEL).flatmap(option_orders), lambda question: "Quick" in question.text)
    assert (found.text, found.options) == ("Quick question: How do you get to town?", TRAVEL.options)


@model_settings
@given(st.text("ab .!\n。"))
def test_sentences_lose_nothing(text):
    assert "".join(sentences(text)) == text


@pytest.mark.parametrize(
    "make", [lambda: personas([]), lambda: questions([]), lambda: option_orders(Question("q", TOM, "?"))]
)
def test_nothing_to_draw_from_is_bad_input(make):
    with pytest.raises(InputError):
        make()


def test_the_profile_suits_slow_calls_and_is_not_forced_on_other_tests():
    assert settings.get_profile("persona").deadline is None
    assert settings().max_examples != model_settings.max_examples
