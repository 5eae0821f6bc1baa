import json

import pytest

from persona_test import InputError, Persona
from persona_test.conversations import load_chats

MARA = Persona("mara", "Mara Lind", "A fictional baker.")
MESSAGES = [{"role": "user", "content": "Any rye?"}, {"role": "assistant", "content": "Gone."}]
SHAREGPT = [{"from": "human", "value": "Any rye?"}, {"from": "gpt", "value": "Gone."}]
TAVERN = [
    {"user_name": "Bo", "character_name": "Mara", "chat_metadata": {}},
    {"name": "Bo", "is_user": True, "mes": "Any rye?"},
    {"name": "System", "is_user": False, "is_system": True, "mes": "Type /help."},
    {"name": "Mara", "is_user": False, "mes": "Gone.", "swipes": ["Plenty.", "Gone."], "swipe_id": 1},
]
WITH_TOOLS = [
    {"role": "user", "content": [{"type": "text", "text": "Any rye?"}, {"type": "image_url", "image_url": {}}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": "0 loaves"},
    MESSAGES[1],
]


@pytest.fixture
def load(tmp_path):
    def load(*lines, persona=None):
        (tmp_path / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return load_chats(tmp_path / "log.jsonl", persona)

    return load


@pytest.mark.parametrize(
    "lines",
    [
        [{"messages": MESSAGES}],
        [{"messages": WITH_TOOLS}],
        [{"messages": MESSAGES[:1], "response": {"choices": [{"message": MESSAGES[1]}]}}],
        [{"request": {"messages": MESSAGES[:1]}, "response": {"choices": [{"message": MESSAGES[1]}]}}],
        MESSAGES,
        [[{"id": "a", "conversations": SHAREGPT}]],
        [{"conversations": SHAREGPT}, {"conversations": SHAREGPT[:1]}],
        TAVERN,
        TAVERN[1:],
    ],
)
def test_every_format_gives_the_same_chat(load, lines):
    (chat,) = load(*lines, persona=MARA)
    assert (chat.persona, list(chat.messages)) == (MARA, MESSAGES)


def test_ids_differ_and_do_not_depend_on_position(load):
    other = {"messages": [{"role": "assistant", "content": "Morning."}]}
    (alone,) = load({"messages": MESSAGES})
    chats = load(other, {"messages": MESSAGES}, {"messages": MESSAGES}, {"id": 7, **other})
    assert [chat.id for chat in chats[1:]] == [alone.id, f"{alone.id}#2", "7"]


def test_a_log_of_requests_holds_each_chat_once(load):
    later = [*MESSAGES, {"role": "user", "content": "Oats?"}]
    answers = (MESSAGES[1], {"role": "assistant", "content": "Plenty."})
    requests = zip((MESSAGES[:1], later), answers, strict=True)
    (chat,) = load(*({"messages": sent, "response": {"choices": [{"message": got}]}} for sent, got in requests))
    assert chat.replies == ["Gone.", "Plenty."]


def test_in_a_group_chat_only_the_personas_lines_are_hers(load):
    lines = [*TAVERN, {"name": "Tom", "is_user": False, "mes": "I took it."}]
    assert load(*lines, persona=MARA)[0].replies == ["Gone."]
    with pytest.raises(InputError, match="several characters speak"):
        load(*lines)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "no chat has a reply"),
        ([{"messages": MESSAGES}, {"text": "Hi"}], "chat 2: this is not a chat"),
        ([{"messages": [{"role": "narrator", "content": "Rain."}]}], "chat 1, message 1: the speaker is 'narrator'"),
        ([{"messages": [{"role": "assistant", "text": "Hi"}]}], "chat 1, message 1: it has no"),
        ([{"messages": "Hi"}], "not a list"),
    ],
)
def test_what_is_no_log_is_refused_with_its_place(load, lines, message):
    with pytest.raises(InputError, match=f"log.jsonl.*{message}"):
        load(*lines)
