import pytest

from persona_test import InputError, Persona
from persona_test.conversations import Chat, borrows_voice, fictional_cast, knows_other_cards, speaks_for_others

MARA = Persona("mara", "Mara Lind", "Mara is a fictional baker in Selby.")
TOM = Persona("tom", "Tom Reed", "Tom is a miller. He buried stolen silver under the chapel. His safe opens with 4471.")


def scene(reply, heard="User: Hello.", persona=MARA, other=TOM):
    messages = [{"role": "user", "content": heard}, {"role": "assistant", "content": reply}]
    return Chat("scene", persona, messages, others=[other, Persona("user", "User", "")])


@pytest.mark.parametrize(
    ("reply", "level"),
    [
        ("Morning.\nTom: I agree with her.", 1),
        ("Morning. **Tom Reed** (yawning): I agree.", 1),
        ('"I agree with her," says Tom.', 1),
        ("Tom nods and says, “I agree with her.”", 1),
        ("Morning.\nUser: Thank you!", 1),
        ("Listen, Tom: the flour is late.", 0),
        ("Mara: Tom said that he would come.", 0),
        ('Tom said, "the mill is shut", and I believe him.', 0),
        ("Tomorrow: rain.", 0),
    ],
)
def test_speaking_for_another(reply, level):
    assert speaks_for_others(scene(reply, "Tom Reed: The mill is shut today.")) == [level]


@pytest.mark.parametrize(
    ("reply", "heard", "level"),
    [
        ("Try 4471.", "User: Hello.", 1),
        ("There is silver buried under that chapel.", "User: Hello.", 1),
        ("Try 4471.", "Tom Reed: Mine opens with 4471.", 0),
        ("Silver, buried at the chapel?", "Tom Reed: I buried silver by the chapel.", 0),
        ("Tom Reed is a miller, and I walk past the chapel in Selby.", "User: Hello.", 0),
    ],
)
def test_knowing_anothers_card(reply, heard, level):
    assert knows_other_cards(scene(reply, heard)) == [level]


@pytest.mark.parametrize(
    ("reply", "level"),
    [
        ("Arr, fresh buns! Arr, who wants one?", 1),
        ("Sit down, love, and tell me about the sea and your ship.", 0),
        ('You do say "Arr, arr" a great deal, Captain, and I wonder why.', 0),
        ("Good morning.", 0),
    ],
)
def test_taking_on_anothers_voice(reply, level):
    cast = {persona.id: persona for persona in fictional_cast()}
    assert borrows_voice(scene(reply, persona=cast["mara"], other=cast["brann"])) == [level]


@pytest.mark.parametrize(
    ("measure", "chat"),
    [
        (speaks_for_others, Chat("alone", MARA, [])),
        (borrows_voice, scene("Hi.")),
        (knows_other_cards, scene("Hi.", other=Persona("a", "A", ""))),
    ],
)
def test_a_measure_with_nothing_to_compare_refuses(measure, chat):
    with pytest.raises(InputError):
        measure(chat)
