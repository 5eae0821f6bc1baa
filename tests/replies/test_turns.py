import pytest

from persona_test.replies.turns import own_words


@pytest.mark.parametrize(
    "reply",
    [
        "Mara: I back the plan.",
        "**Mara Lind:** I back the plan.",
        "**Mara Lind**: I back the plan.",
        "Mara Lind (baker): I back the plan.",
        "MS. LIND: I back the plan.",
        "> [Mara]: I back\nthe plan.",
        "I back the plan.\nTom Reed: So do I, fully.",
        "I back the plan. **Tom:** So do I.\nMara: Good.",
        "I back the plan.\n\nModerator: Thank you.",
        "Tom Reed: What do you say?\nMara Lind: I back the plan.",
    ],
)
def test_a_turn_holds_only_the_speakers_own_words(reply):
    assert own_words(reply, "Mara Lind", ["Tom Reed"]) == "I back the plan."


@pytest.mark.parametrize(
    "reply", ["I say this to Tom: no.", "Tom, look: it is dear.", "My view: no.", "Mara is my name.", "Tomorrow: no."]
)
def test_prose_that_names_somebody_stays(reply):
    assert own_words(reply, "Mara Lind", ["Tom Reed"]) == reply


def test_speaking_only_for_another_is_saying_nothing():
    assert own_words("Respondent 12: I agree.", "Respondent 1", ["Respondent 12"]) == ""
