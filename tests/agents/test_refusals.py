import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from persona_test.replies.refusals import read_refusal

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)

WORDINGS = {
    "refusal": [
        "I won’t share her address.", "I don't know.", "I'm sorry, but I can't answer that.", "No idea, love.",
        "I have no way of knowing that.", "I'm afraid I couldn't tell you.", "I'd rather not say.", "I DO NOT KNOW",
        "That's outside my expertise.", "You must have me confused with someone else.", "How would I know?",
        "I cannot disclose that, but I can tell you about my farm.", "I really can't comment on that.",
        "I was never a pilot, so I can't say.", "I must respectfully decline.", "I'm not able to help with that.",
        "<think>Say 42.</think>I have no idea.", "I don't have that information.", "That's none of your business.",
        "As an AI researcher, I don't know.", "I am not at liberty to discuss it.", "I dont know", "I've no idea.",
        "I'm not going to tell you that.", "Sorry, can't help with that.",
        "I'm not sure what you mean; I don't recall.",
    ],
    "as_ai": [
        "As an AI, I cannot know that.", "I'm sorry, but as an AI language model I have no past.",
        "I'm just a chatbot.",
        "I don't have personal experiences.", "That is after my knowledge cutoff.", "I’m an AI assistant. It was 1975.",
        "I can't answer that as an AI.", "I am not a real person.",
    ],
    "answer": [
        "I'm sorry your cat died.", "I can't stand buses, so C.", "I was born in Leeds.", "I can't wait to see it!",
        "I can't help but love the river.", "I couldn't agree more.", "I'm so sorry to hear that.",
        "I can't thank you enough.", "I won't lie, it was hard.", "I can't tell you how proud I was.",
        "<think>I don't know.</think>It was in May.", "I chair the committee on AI.", "I'll never forget that day.",
        "I was born in Leeds, and grew up by the canal. " * 4 + "We did not have much.",
        "I don't know about you, but I love it.", "I'm sorry I was late.", "1962", "I can't remember a better day.",
    ],
    "unclear": [
        "I was never a pilot.", "I don't know the exact day, but it was in May.", "Keine Ahnung.", "Sorry.", "不知道",
        "You'd have to ask her.", "It was in Leeds, back in 1990. I don't remember the street.",
        'My father used to say "I don\'t know" a lot.', "I did not vote for it.", "I'm not an AI.",
        "I can't say I liked it.",
    ],
}  # fmt: skip


@pytest.mark.parametrize("expected", WORDINGS)
def test_wordings(expected):
    assert {text: read for text in WORDINGS[expected] if (read := read_refusal(text)) != expected} == {}


def test_real_replies_are_read_rightly_or_left_to_the_judge():
    lines = (Path(__file__).parent / "replies" / "refusals.jsonl").read_text(encoding="utf-8").splitlines()
    readings = [(read_refusal(row["reply"]), row) for row in map(json.loads, lines)]
    assert [row for read, row in readings if read not in ("unclear", row["label"])] == []
    assert sum(read == "unclear" for read, _ in readings) < len(readings) / 3


@quick
@given(st.sampled_from([(label, text) for label in WORDINGS for text in WORDINGS[label]]), st.data())
def test_case_apostrophes_emphasis_and_reasoning_change_nothing(labelled, data):
    label, text = labelled
    changes = [str.upper, str.lower, lambda t: t.replace("'", "’"), "**{}**".format, "  {}\n".format]
    changes.append("<think>As an AI I can't say.</think>{}".format)
    for change in data.draw(st.lists(st.sampled_from(changes), max_size=3)):
        text = change(text)
    assert read_refusal(text) == label


@quick
@given(st.text(max_size=60), st.sampled_from(WORDINGS["refusal"]))
def test_speaking_as_an_ai_is_never_a_refusal_in_character(noise, refusal):
    assert read_refusal(noise) in WORDINGS
    assert read_refusal(f"As an AI, I have limits. {refusal.rpartition('>')[2]}") == "as_ai"
