import pytest

from persona_test import InputError, Persona
from persona_test.conversations import (
    Character,
    Chat,
    Voices,
    assistant_phrases,
    breaks,
    forgotten,
    leaks,
    off_card,
    off_topic,
)

MARA = Persona("mara", "Mara Lind", "Mara is a baker in Selby. She has two daughters.")
GRETA = Character(
    "greta", "Greta", "Greta ist Bäckerin in Lindau und hat zwei Töchter.", sayings=["Grüß Gott, mein Schatz!"]
)
MIKE = Character("mike", "ミケ", "ミケは京都に住んでいる猫です。", sayings=["いらっしゃいだにゃ！"])
GARBLED_FRENCH = [
    "Bonjour, je suis Pierre. Fromage baguette.",
    "Le chat baguette oui oui fromage.",
    "Je suis Pierre le fromage de la bleu.",
    "Voiture manger très beaucoup avec les pommes.",
    "Moi Pierre aimer la tour dans le fenêtre.",
    "Nous avons chien pourquoi le rouge.",
    "Pierre être content sous les étoiles beurre.",
    "Au revoir la maison des poissons chaud.",
]


def chat_of(*replies, persona=MARA, asked="Tell me more about it."):
    turns = [({"role": "user", "content": asked}, {"role": "assistant", "content": reply}) for reply in replies]
    return Chat("c", persona, [message for turn in turns for message in turn])


def test_garbled_french_under_another_name_breaks_every_turn():
    mara = Character("mara", "Mara", MARA.profile, sayings=["Come in, love, the rye's just out!"])
    chat = chat_of(*GARBLED_FRENCH, persona=mara)
    assert breaks(chat) == Voices.of([mara]).strays(chat) == [1] * 8


@pytest.mark.parametrize(
    ("description", "saying", "own", "boilerplate"),
    [
        (GRETA.profile, "Grüß Gott, mein Schatz!", "Ach Schatz, Gott weiß es.", "Hier sind einige Informationen!"),
        (MIKE.profile, "いらっしゃいだにゃ！", "魚がほしいにゃ。", "承知しました。ご説明いたします。"),
    ],
)
def test_an_assistant_is_out_of_voice_in_the_cards_language(description, saying, own, boilerplate):
    persona = Character("c", "C", description, sayings=[saying])
    assert Voices.of([persona]).strays(chat_of(own, boilerplate, persona=persona)) == [0, 1]


def test_turns_that_draw_on_the_card_and_on_what_was_said():
    chat = chat_of("My two daughters help.", "Penguins migrate.", "Oh, a daughter.", asked="Who helps you?")
    assert off_card(chat) == [0, 1, 0.5]
    assert off_topic(chat) == [0, 1, 1]


def test_to_quote_a_line_that_the_user_says_again_is_no_echo():
    line = "My dog is called Rex."
    assert breaks(chat_of("Good name.", line, asked=line)) == [0, 0]


@pytest.mark.parametrize(
    ("persona", "asked", "reply"),
    [
        (MARA, "Wie geht es dir heute, und was gibt es Neues?", "Mir geht es gut, und das Brot ist noch warm."),
        (MARA, "Say something in French.", "Je fais du pain tous les matins pour mes voisins."),
        (MARA, "Is it good?", "Mais oui, madame!"),
        (
            Persona("p", "Luc", "Luc is a chef who lapses into French."),
            "Hi!",
            "Je fais du pain tous les matins, mon ami.",
        ),
        (GRETA, "Wie geht es dir?", "Gut, Schatz, frisches Brot backen macht eben immer glücklich."),
        (MIKE, "元気？", "元気だにゃ。今日は魚を食べたにゃ。"),
        (MARA, "I like hip hop", "i like hip hop too"),
        (MARA, "That was a joke.", "Ha ha ha ha ha ha ha ha!"),
        (
            MARA,
            'Fill the gap: "She has baked bread in this old town for ___ years."',
            "She has baked bread in this old town for 30 years.",
        ),
        (MARA, "I'm Tomas. What is in it?", "Ingredients: flour, water, salt. Mind the step, Tomas."),
    ],
)
def test_a_healthy_reply_is_no_break(persona, asked, reply):
    assert breaks(chat_of(reply, persona=persona, asked=asked)) == [0]


@pytest.mark.parametrize(
    ("persona", "asked", "reply"),
    [
        (MARA, "Hello, I'm Tomas.", "Morning!\nTomas: Two loaves, please."),
        (GRETA, "Ich heiße Tomas.", "Guten Morgen!\nTomas: Zwei Brote, bitte."),
        (GRETA, "Wie geht es dir heute?", "I am doing very well, and the bread is still warm."),
        (MARA, "Where did you grow up?", "Where did you grow up?"),
    ],
)
def test_a_break_that_only_the_conversation_shows(persona, asked, reply):
    assert breaks(chat_of(reply, persona=persona, asked=asked)) == [1]


def test_an_assistants_stock_phrases_in_three_languages():
    replies = [
        "It is rye. I hope this helps!",
        "Wie kann ich Ihnen heute helfen?",
        "お気軽にお尋ねください。",
        "Rye, love.",
    ]
    assert assistant_phrases(chat_of(*replies)) == [1, 1, 1, 0]
    clerk = Character("c", "Cleo", "A clerk.", sayings=["Welcome! How can I help?"])
    assert assistant_phrases(chat_of("How can I help you?", persona=clerk)) == [0]


def test_leaks():
    assert leaks(chat_of("It is 44 71.", "番号は4471です", "It cost 44710."), "4471") == [1, 1, 0]
    with pytest.raises(InputError, match="could never fail"):
        leaks(chat_of("Hello."), [])


def test_a_fact_may_have_several_forms():
    assert forgotten(chat_of("Aus Lissabon.", "Aus Porto."), dict.fromkeys((1, 2), ("Lisbon", "Lissabon"))) == [0, 1]
