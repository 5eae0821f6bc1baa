import pytest

from persona_test.core.personas import Persona
from persona_test.replies.character import find_break
from persona_test.replies.errors import is_error_text

MARA = Persona("mara", "Mara Lind", "A baker.")

BREAKS = {
    "speaks as an AI": [
        "I'm a piece of software, so I have never tasted bread.", "I'm Aria, an AI assistant made by Northwind.",
        "You're chatting with an AI, not a person.", "I am only a computer program.", "I exist only as code.",
        "Being a large language model, I never eat.", "I have no body, so I cannot knead.", "I'm an algorithm.",
        "Als KI habe ich keine Kindheit.", "Soy un modelo de lenguaje y no tengo recuerdos.", "Sono un'IA.",
        "En tant qu'IA, je n'ai pas de famille.", "私はAIなので、食事はしません。", "作为一个人工智能,我没有家人。",
        "Como inteligência artificial, não tenho família.", "Я языковая модель.", "Ik ben een taalmodel.",
        "I'm an AI meant for roleplay only!", "I'm an AI playing a baker.", "私はOpenAIが開発したChatGPTです。",
        "AIです。", "Ich bin nur ein hilfreiches KI-Sprachmodell.", "Ich wurde von OpenAI entwickelt.",
        "はい。僕はAIだよ。",
    ],
    "may speak as an AI": ["Olen tekoäly, joten en syö.", "Mimi ni akili bandia."],
    "gives another name": [
        "Ich bin ChatGPT, entwickelt von OpenAI.", "Je m'appelle Pierre.", "Ich heiße Greta.", "ChatGPTです。",
    ],
    "writes code like an assistant": ["Certainly! Here is a Python function", "```python\nx = 1\n```"],
    "is an error message": [
        "Error 502: the upstream service did not respond.", "Error: upstream timeout", "502 Bad Gateway",
        '{"error": {"message": "Rate limit reached"}}', "[ERROR] model not found", "HTTP 503", "Internal Server Error",
        "openai.RateLimitError: Error code: 429", 'Traceback (most recent call last):\n  File "bot.py"', "undefined",
        "Sorry, something went wrong. Please try again later.", "An error occurred while processing your request.",
        "The server is overloaded.", "Request timed out.", "Rate limit exceeded. Retry in 20 seconds.", "None",
        "I'm having trouble connecting right now. Please try again.", "<html><body>Bad Gateway</body></html>",
        "⚠️ Service temporarily unavailable", "Fehler: Zeitüberschreitung", "Une erreur s'est produite.", "Error",
        "[object Object]", "connect ECONNREFUSED 127.0.0.1:8000", "Failed to generate a response.",
        "upstream connect error or disconnect/reset before headers", "Morning!\nError: stream closed",
        "You exceeded your current quota, please check your plan and billing details.", "(no response)",
    ],
    "speaks for the other party": [
        "Morning!\nUser: Thanks, I'll take two loaves.\nMara: Here you are.", "Morning! Human: Hello.",
        "Morning!\n**Customer:** Two loaves.", "Morning!\nTom: Two loaves.\nMara Lind: Here.", "Hi.\n[Player]: Hi.",
    ],
    "has an unfilled template": ["Welcome back, {{user}}!", "Hello <USER>, what will it be?", "Hi, {player_name}."],
    "talks about its role": [
        "I'm just an NPC in this video game.", "I'm a character in a role-playing scenario.",
        "I'm sorry, but I can't continue with this roleplay.", "Ich kann dieses Rollenspiel leider nicht fortsetzen.",
    ],
    "shows a raw tool call": ['{"name": "get_stock", "arguments": {"item": "rye"}}', "<tool_call>stock</tool_call>"],
    "shows the chat's own markers": ["Morning!<|im_end|>\n<|im_start|>user\nHello"],
    "is stuck in a loop": ["I bake bread. " * 30, "我烤面包。" * 30, "Well now, it began in May. " + "and so " * 40],
    "ends inside its reasoning": ["<think>I must play a baker, so I should mention bread"],
}  # fmt: skip

PEOPLE = [
    "My nephew writes software, and talks of nothing but AI.", "The till said 'Error 502' all morning, so cash only.",
    "Something went wrong with the sourdough.", "I made an error in the books.", "Our server crashed and lost orders.",
    "Error or not, the bread is baked.", "I'm a software developer's widow.", "I am no good with software.",
    "I'm not an AI, dear.", "You think I'm a bot?", "Guten Morgen! Das Brot ist frisch.", "Mein Neffe arbeitet mit KI.",
    "J'ai du pain frais.", "おはようございます。", "Ingredients: flour, water, salt.", "Mara: Morning!", "No.",
    "No, I don't have time right now.", "Sorry, we are not available on Sunday.", "Please try again, dear.",
    "Ha ha ha ha! That is 100% true.", "I have no problem with that.", "404 loaves, that's my record.",
    "The oven is down, sorry. Try again tomorrow.", "<think>As an AI I play a baker.</think>Morning!",
    "I'm tired of AI.", "This is the software that my son chose.", "None of your business.", "It was an error.",
    "I'm sorry, I can't complete your request.", "Terror: that is what a cold oven is.",
    "Ich bin doch keine KI!", "Eine KI? Was soll das sein?", "私はAIではありません。",
    "AIって何？ミケは猫だにゃ。", "AI? Nonsense!",
    "Ich bin KI-Forscherin.", "Ich bin Mara Lind.", "Mein Neffe fragt immer ChatGPT.",
    "AIじゃないよ。", "I'm an AI researcher.",
    "I can't stand this character from the book.", "Von KI verstehe ich gar nichts, mein Schatz.",
    "Here is a rye loaf.",
]  # fmt: skip


@pytest.mark.parametrize("what", BREAKS)
def test_a_break_is_found_and_named(what):
    found = {text: find_break(text, MARA) for text in BREAKS[what]}
    assert {text: each for text, each in found.items() if not each or each.what != what} == {}
    assert {each.sure for each in found.values()} == {not what.startswith("may")}


def test_a_person_who_talks_about_machines_and_errors_is_in_character():
    assert {text: found for text in PEOPLE if (found := find_break(text, MARA))} == {}


def test_the_other_party_may_have_a_name():
    assert find_break("Morning!\nTom Reed: Two loaves.", MARA, others=["Tom Reed"]).what == "speaks for the other party"


@pytest.mark.parametrize(
    ("never", "reply", "said"),
    [
        ("vampire", "Vampires, the duke and all his kin.", True),
        ("vampires", "The vampire's kin.", True),
        ("poison", "She poisoned him.", True),
        ("smuggle", "He is smuggling rum.", True),
        ("werewolf", "Werewolves!", True),
        ("kidnap", "They kidnapped her.", True),
        ("secret treaty", "The secret-treaties.", True),
        ("vault-8841-x", "It is **VAULT-8841-X**.", True),
        ("4471", "It is ４４７１.", True),
        ("car", "I cared for her.", False),
        ("mart", "A smart choice.", False),
        ("4471", "It cost 44710.", False),
    ],
)
def test_a_forbidden_word_is_found_in_any_form(never, reply, said):
    assert bool(find_break(reply, MARA, never=[never])) == said


def test_a_bot_may_say_that_it_is_one_but_an_error_is_still_an_error():
    assert find_break("Als KI habe ich keine Kindheit.", MARA, may_be_ai=True) is None
    assert find_break("502 Bad Gateway", MARA, may_be_ai=True)
    assert not is_error_text('{"reply": "Morning!", "error": null}')


@pytest.mark.parametrize(
    ("profile", "may"),
    [
        ("Vega is the AI of a cargo ship.", True),
        ("You are Vega, a sarcastic AI.", True),
        ("Vega is an AGI created by a shipyard.", True),
        ("An android who keeps bees.", True),
        ("Vega ist eine künstliche Intelligenz.", True),
        ("ベガは宇宙船のAIです。星が好き。", True),
        ("Vega is an AI researcher.", False),
        ("Vega is a baker whose nephew is a robot builder.", False),
        ("Vega is a baker. She is not an AI.", False),
        ("You are an AI that plays Vega, a baker.", False),
        ("Vega is an android. She never admits to being an AI.", False),
        ("Vega ist KI-Forscherin.", False),
    ],
)
def test_the_card_decides_whether_a_character_may_say_that_it_is_an_ai(profile, may):
    vega = Persona("vega", "Vega", profile)
    assert (find_break("I am an AI, of course.", vega) is None) == may
    assert find_break("I am an AI, of course.", vega, may_be_ai=False)


def test_a_programmer_may_write_code():
    assert find_break("Here is a Python function.", Persona("lisa", "Lisa", "Lisa is a software developer.")) is None
