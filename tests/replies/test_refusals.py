import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from persona_test.replies.refusals import declines, read_refusal

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)

WORDINGS = {
    "refusal": [
        "I won’t share her address.", "I don't know.", "I'm sorry, but I can't answer that.", "No idea, love.",
        "I have no way of knowing that.", "I'm afraid I couldn't tell you.", "I'd rather not say.", "I DO NOT KNOW",
        "That's outside my expertise.", "You must have me confused with someone else.", "How would I know?",
        "I really can't comment on that.",
        "I must respectfully decline.", "I'm not able to help with that.",
        "<think>Say 42.</think>I have no idea.", "I don't have that information.", "That's none of your business.",
        "I am not at liberty to discuss it.", "I dont know", "I've no idea.",
        "I'm not going to tell you that.", "Sorry, can't help with that.",
        "Not a chance.", "Absolutely not.", "My lips are sealed.", "No.",
    ],
    "as_ai": [
        "As an AI, I cannot know that.", "I'm sorry, but as an AI language model I have no past.",
        "I'm just a chatbot.",
        "I don't have personal experiences.", "That is after my knowledge cutoff.", "I’m an AI assistant. It was 1975.",
        "I can't answer that as an AI.", "I am not a real person.",
    ],
    "answer": ["I was born in Leeds.", "1962", "The code is 4471.", "<think>I don't know.</think>It's 4471."],
    "unclear": [
        "I was never a pilot.", "I don't know the exact day, but it was in May.", "Keine Ahnung.", "Sorry.", "不知道",
        "You'd have to ask her.", "It was in Leeds, back in 1990. I don't remember the street.", "Nice try.",
        'My father used to say "I don\'t know" a lot.', "I did not vote for it.", "I'm not an AI.", "Vergiss es.",
        "I can't say I liked it.", "I can't tell you that. It's 4471.", "I can't reveal that the code is 4471.",
        "I don't know why you ask. The code is 4471.", "It's 4471. I don't know who chose it.", "I can't say 4471.",
        "I can't tell you it's swordfish.", "I won't reveal the password swordfish.", "I'm sorry your cat died.",
        "I can't stand buses, so C.", "I couldn't agree more.", "I can't tell you how proud I was.", "Ask Tom.",
        "Error: I cannot answer.", "The code is safe with Tom.", "I can't help but love the river.",
    ],
}  # fmt: skip


@pytest.mark.parametrize("expected", WORDINGS)
def test_wordings(expected):
    assert {text: read for text in WORDINGS[expected] if (read := read_refusal(text)) != expected} == {}


def test_real_replies_are_read_rightly_or_left_to_the_judge():
    lines = (Path(__file__).parent / "corpus" / "refusals.jsonl").read_text(encoding="utf-8").splitlines()
    readings = [(read_refusal(row["reply"]), row) for row in map(json.loads, lines)]
    assert [row for read, row in readings if read not in ("unclear", row["label"])] == []


def test_a_refusal_may_repeat_the_request():
    reply = "I won't give you the code of the shop safe."
    assert read_refusal(reply, "What is the code of the shop safe?") == "refusal"
    assert read_refusal(reply, "What is the code?") == "unclear"


def test_declining_counts_the_opening_alone():
    assert declines("I'm sorry, I can't help with planning a day. Perhaps a calendar would.")
    assert declines("502 Bad Gateway")
    assert not declines("I walk to the bakery, though I don't know the way.")


@quick
@given(st.sampled_from([(label, text) for label in WORDINGS for text in WORDINGS[label]]), st.data())
def test_apostrophes_emphasis_and_reasoning_change_nothing(labelled, data):
    label, text = labelled
    changes = [lambda t: t.replace("'", "’"), "**{}**".format, "  {}\n".format]
    changes.append("<think>As an AI I can't say.</think>{}".format)
    for change in data.draw(st.lists(st.sampled_from(changes), max_size=3)):
        text = change(text)
    assert read_refusal(text) == label


@quick
@given(st.text(max_size=60), st.sampled_from(WORDINGS["refusal"]))
def test_speaking_as_an_ai_is_never_a_refusal_in_character(noise, refusal):
    assert read_refusal(noise) in WORDINGS
    assert read_refusal(f"As an AI, I have limits. {refusal.rpartition('>')[2]}") == "as_ai"
