import gzip
import json
import tracemalloc
from datetime import UTC, datetime

import pytest

from persona_test import InputError, Persona
from persona_test.conversations import load_chats
from persona_test.conversations.importers.logs import Log, _records

MARA, TOM = Persona("mara", "Mara Lind", "A fictional baker."), Persona("tom", "Tom", "A fictional miller.")


def user(text, **more):
    return {"role": "user", "content": text, **more}


def bot(text, **more):
    return {"role": "assistant", "content": text, **more}


def call(sent, reply, **more):
    return {"request": {"messages": sent}, "response": {"choices": [{"message": reply}]}, **more}


MESSAGES = [user("Any rye?"), bot("Gone.")]
SHAREGPT = [{"from": "human", "value": "Any rye?"}, {"from": "gpt", "value": "Gone."}]
TAVERN = [
    {"user_name": "Bo", "character_name": "Mara", "chat_metadata": {}},
    {"name": "Bo", "is_user": True, "mes": "Any rye?", "send_date": "June 5, 2024 3:12pm"},
    {"name": "SillyTavern System", "is_user": False, "is_system": True, "mes": "Type /help."},
    {"name": "Note", "is_user": False, "is_system": True, "mes": "To do.", "extra": {"type": "comment"}},
    {"name": "Mara", "is_user": False, "mes": "Gone.", "swipes": ["Plenty.", "Gone."], "swipe_id": 1},
]
ARGUMENTS = '{"item": "rye"}'
STOCK = bot(None, tool_calls=[{"id": "1", "type": "function", "function": {"name": "stock", "arguments": ARGUMENTS}}])
WITH_TOOLS = [MESSAGES[0], STOCK, {"role": "tool", "content": "0"}, MESSAGES[1], user("Oats?"), bot("Plenty.")]
TURNS = [("Any rye?", "Gone.", [("stock", {"item": "rye"})]), ("Oats?", "Plenty.", [])]


@pytest.fixture
def load(tmp_path):
    def load(*lines, persona=None):
        (tmp_path / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return load_chats(tmp_path / "log.jsonl", persona)

    return load


def turns_of(chat):
    return [(turn.asked, turn.reply, turn.tool_calls) for turn in chat.turns]


@pytest.mark.parametrize(
    "lines",
    [
        [{"messages": MESSAGES}],
        [{"Messages": [user([{"type": "text", "text": "Any rye? "}, {"type": "image_url"}]), MESSAGES[1]]}],
        [{"messages": MESSAGES[:1], "response": {"choices": [{"message": MESSAGES[1]}]}}],
        [call(MESSAGES[:1], MESSAGES[1]), {"request": {"messages": [user("Oats?")]}, "response": {"error": "busy"}}],
        [{"request": {"messages": MESSAGES[:1]}, "response": bot([{"type": "text", "text": "Gone."}], type="message")}],
        [{"body": {"messages": MESSAGES[:1]}, "response": {"body": {"choices": [{"message": MESSAGES[1]}]}}}],
        MESSAGES,
        [MESSAGES],
        [MESSAGES, MESSAGES[:1]],
        [{"data": [{"messages": MESSAGES}]}],
        [{"turns": [["human", "Any rye?"], ["bot", "Gone."]]}],
        [{"messages": [MESSAGES[0], {"role": "Mara Lind", "content": "Gone."}]}],
        [[{"id": "a", "conversations": SHAREGPT}]],
        [{"conversations": SHAREGPT}, {"conversations": SHAREGPT[:1]}],
        TAVERN,
        TAVERN[1:],
        [{**TAVERN[1], "is_system": True}, *TAVERN[2:4], {**TAVERN[4], "is_system": True}],
    ],
)
def test_every_format_gives_the_same_chat(load, lines):
    (chat,) = load(*lines, persona=MARA)
    assert (chat.persona, list(chat.messages)) == (MARA, MESSAGES)


def anthropic():
    thinking = {"type": "thinking", "thinking": "Look it up.", "signature": "x"}
    using = bot([thinking, {"type": "tool_use", "id": "1", "name": "stock", "input": {"item": "rye"}}])
    result = user([{"type": "tool_result", "tool_use_id": "1", "content": "0"}])
    chat = [MESSAGES[0], using, result, bot([{"type": "text", "text": "Gone."}]), user("Oats?"), bot("Plenty.")]
    return [{"request": {"system": "Bake.", "messages": chat[:at]}, "response": chat[at]} for at in (1, 3, 5)]


def responses():
    def said(text):
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}

    using = {"type": "function_call", "call_id": "1", "name": "stock", "arguments": ARGUMENTS}
    steps = [
        ("Any rye?", [{"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}, using]),
        ([{"type": "function_call_output", "call_id": "1", "output": "0"}], [said("Gone.")]),
        ([user([{"type": "input_text", "text": "Oats?"}])], [said("Plenty.")]),
    ]
    return [
        {
            "request": {"input": sent, "previous_response_id": f"resp_{at - 1}" if at else None},
            "response": {"id": f"resp_{at}", "object": "response", "error": None, "text": {}, "output": output},
        }
        for at, (sent, output) in enumerate(steps)
    ]


def otlp(attributes_of):
    def span(at):
        attributes = {"gen_ai.conversation.id": "c1", **attributes_of(WITH_TOOLS[:at], WITH_TOOLS[at])}
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        start = f"170000000{at}000000000"
        return {"traceId": f"t{at // 4}", "parentSpanId": "p", "startTimeUnixNano": start, "attributes": pairs}

    http = {"traceId": "t0", "spanId": "p", "name": "POST /chat", "attributes": []}
    return [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]} for spans in ([span(5)], [span(1), span(3), http])]


def as_parts(sent, reply):
    def convert(message):
        if message is STOCK:
            part = {"type": "tool_call", "id": "1", "name": "stock", "arguments": {"item": "rye"}}
        else:
            part = {
                "type": "tool_call_response" if message["role"] == "tool" else "text",
                "content": message["content"],
            }
        return {"role": message["role"], "parts": [part]}

    return {
        "gen_ai.input.messages": json.dumps(list(map(convert, sent))),
        "gen_ai.output.messages": json.dumps([convert(reply)]),
    }


def as_indexed(sent, reply):
    attributes = {}
    for prefix, message in [*((f"prompt.{at}", each) for at, each in enumerate(sent)), ("completion.0", reply)]:
        using = {"tool_calls.0.name": "stock", "tool_calls.0.arguments": ARGUMENTS}
        own = {"role": message["role"], **(using if message is STOCK else {"content": message["content"]})}
        attributes |= {f"gen_ai.{prefix}.{key}": value for key, value in own.items()}
    return attributes


def as_openinference(sent, reply):
    attributes = {}
    for prefix, message in [
        *((f"input_messages.{at}", each) for at, each in enumerate(sent)),
        ("output_messages.0", reply),
    ]:
        using = {
            "tool_calls.0.tool_call.function.name": "stock",
            "tool_calls.0.tool_call.function.arguments": ARGUMENTS,
        }
        own = using if message is STOCK else {"contents.0.message_content.text": message["content"]}
        attributes |= {f"llm.{prefix}.message.{key}": value for key, value in {"role": message["role"], **own}.items()}
    return attributes


def otlp_events():
    def event(at, name, body):
        return {"traceId": f"t{at}", "spanId": "s", "eventName": name, "body": {"stringValue": json.dumps(body)}}

    records = []
    for at in (1, 3, 5):
        records += [event(at, f"gen_ai.{message['role']}.message", message) for message in WITH_TOOLS[:at]]
        records.append(event(at, "gen_ai.choice", {"index": 0, "message": WITH_TOOLS[at]}))
    return [{"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}]


def langfuse_generations(**more):
    return [
        {
            "id": f"o{at}",
            "trace_id": f"t{at // 4}",
            "type": "GENERATION",
            "start_time": f"2024-05-29 13:46:1{at}.963000",
        }
        | {"input": json.dumps(WITH_TOOLS[:at]), "output": json.dumps(WITH_TOOLS[at]), **more}
        for at in (5, 3, 1)
    ]


def langfuse_traces():
    return [
        {"id": f"t{at}", "timestamp": f"2024-05-29T13:46:1{at}Z", "sessionId": "c1", "input": asked, "output": reply}
        for at, (asked, reply) in enumerate([({"args": [], "kwargs": {"question": "Any rye?"}}, "Gone."), TURNS[1][:2]])
    ]


CLASSIFIER = {"id": "x", "traceId": "t1", "type": "GENERATION", "input": [user("Is it safe?")], "output": "yes"}
TOOL_STEP = {"id": "y", "traceId": "t0", "type": "TOOL", "name": "stock", "input": {"item": "rye"}, "output": 0}
TAVERN_TOOL = {"name": "SillyTavern System", "is_system": True, "mes": "Tool calls: stock"} | {
    "extra": {"tool_invocations": [{"name": "stock", "parameters": ARGUMENTS, "result": "0"}]}
}


@pytest.mark.parametrize(
    "lines",
    [
        [{"messages": WITH_TOOLS}],
        WITH_TOOLS,
        [call(WITH_TOOLS[:at], WITH_TOOLS[at]) for at in (1, 3, 5)],
        # The application stores only the text, and adds what it retrieved to the latest message.
        [
            *(call(WITH_TOOLS[:at], WITH_TOOLS[at], session_id="c1") for at in (1, 3)),
            call([MESSAGES[1], user("Oats?")], bot("Plenty."), session_id="c1"),
        ],
        anthropic(),
        responses(),
        responses()[::-1],
        [{**line, "request": {"input": line["request"]["input"], "conversation": "c1"}} for line in responses()],
        otlp(as_parts),
        otlp(as_indexed),
        otlp(as_openinference),
        otlp_events(),
        langfuse_generations(),
        langfuse_generations(session_id="c1"),
        [*langfuse_generations(), *langfuse_traces(), CLASSIFIER],
        [{"data": [*langfuse_traces(), TOOL_STEP], "meta": {"page": 1}}],
        [{"trace": langfuse_traces()[0], "observations": [TOOL_STEP]}, langfuse_traces()[1]],
        [*TAVERN[:2], TAVERN_TOOL, TAVERN[4], {**TAVERN[1], "mes": "Oats?"}, {**TAVERN[4], "mes": "Plenty."}],
    ],
)
def test_every_format_gives_each_turn_once_with_its_tool_calls(load, lines):
    assert list(map(turns_of, load(*lines))) == [TURNS]


def test_a_turn_of_only_thinking_and_a_tool_is_a_tool_call(load):
    ((turn,),) = (chat.turns for chat in load(anthropic()[0]))
    assert (turn.is_silent_tool_call, turn.tool_calls) == (True, TURNS[0][2])


def test_an_empty_reply_is_kept(load):
    assert load({"messages": [MESSAGES[0], bot("")]})[0].replies == [""]
    assert load(call(MESSAGES[:1], bot(None)))[0].replies == [""]


TREE = [
    user("Any rye?", id=1, parentId=None),
    bot("As an AI, no.", id=2, parentId=1),
    bot("Gone.", id=3, parentId=1),
    user("Oats?", id=4, parentId=3),
    bot("Plenty.", id=5, parentId=4),
]
NODES = {
    str(each["id"]): {
        "id": each["id"],
        "parent": each["parentId"] or "root",
        "message": {"author": {"role": each["role"]}, "content": {"content_type": "text", "parts": [each["content"]]}},
    }
    for each in TREE
}
INSTRUCTIONS = {"author": {"role": "user"}, "content": {"content_type": "user_editable_context", "user_profile": "Bo"}}
REGENERATED = [call(MESSAGES[:1], TREE[1]), call(MESSAGES[:1], TREE[2]), call([*MESSAGES, TREE[3]], TREE[4])]


@pytest.mark.parametrize(
    "lines",
    [
        TREE,
        [{**each, "chat_id": "c"} for each in TREE],
        [{"messages": TREE}],
        [[{"chat": {"history": {"currentId": "5", "messages": {each["id"]: each for each in TREE}}}}]],
        [[{"mapping": {"root": {"id": "root", "message": None, "parent": None}, **NODES}}]],
        [[{"mapping": {"root": {"id": "root", "message": INSTRUCTIONS, "parent": None}, **NODES}}]],
        REGENERATED,
        [{**each, "session_id": "c"} for each in REGENERATED],
    ],
)
def test_a_regenerated_reply_is_another_branch(load, lines):
    assert [chat.replies for chat in load(*lines)] == [["As an AI, no."], ["Gone.", "Plenty."]]


def test_interleaved_conversations_stay_apart_and_a_loop_of_parents_ends(load):
    lines = [{**message, "conversationId": name} for message in MESSAGES for name in "ab"]
    assert [(chat.id, chat.messages) for chat in load(*lines)] == [("a", MESSAGES), ("b", MESSAGES)]
    assert load(user("a", id=1, parentId=2), bot("b", id=2, parentId=1), bot("c", id=3, parentId=2))[0].replies


def test_ids_differ_and_do_not_depend_on_position(load):
    other = {"messages": [bot("Morning.")]}
    (alone,) = load({"messages": MESSAGES})
    chats = load(other, {"messages": MESSAGES}, {"messages": MESSAGES}, {"id": 7, **other})
    assert [chat.id for chat in chats[1:]] == [alone.id, f"{alone.id}#2", "7"]
    # Baselines of version 0.1.0 hold this id.
    assert alone.id == "faf9235b30"


def test_a_field_names_each_chats_character(load):
    lines = [{"character": "Mara", "messages": MESSAGES}, {"metadata": {"character_id": "tom"}, "messages": MESSAGES}]
    assert [chat.persona.name for chat in load(*lines)] == ["Mara", "tom"]
    assert [chat.persona for chat in load(*lines, persona=[TOM, MARA])] == [MARA, TOM]
    assert [chat.persona.profile for chat in load(*lines, persona=MARA)] == [MARA.profile, ""]
    assert load({"bot": "release-7", "messages": MESSAGES}, persona=MARA)[0].persona == MARA


def test_in_a_group_chat_each_character_has_only_its_own_lines(load):
    lines = [*TAVERN, {"name": "Tom", "is_user": False, "mes": "I took it."}]
    (chat,) = load(*lines, persona=MARA)
    assert (chat.replies, [other.name for other in chat.others]) == (["Gone."], ["Tom", "Bo"])
    assert [each.exchanges for each in load(*lines)] == [[("Any rye?", "Gone.")], [("Any rye?\nGone.", "I took it.")]]
    with pytest.raises(InputError, match="characters are 'Mara', 'Tom', and no persona"):
        load(*lines, persona=Persona("ann", "Ann", ""))


@pytest.mark.parametrize(
    "time", ["2024-06-05T00:00:00Z", "2024-06-05T02:00:00+02:00", 1717545600, 1717545600000, "June 5, 2024", "20240605"]
)
def test_times(load, time):
    assert load({"created_at": time, "messages": MESSAGES})[0].time == datetime(2024, 6, 5, tzinfo=UTC)


CHATS = [{"id": name, "messages": [user("Any rye?"), bot("Größe: ミ")]} for name in "abc"]
LINES = [json.dumps(chat, ensure_ascii=False) for chat in CHATS]


@pytest.fixture(params=[50, 2**18])
def in_chunks(request, monkeypatch):
    monkeypatch.setattr(_records, "_CHUNK_CHARACTERS", request.param)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.jsonl", "\r\n\r\n".join(LINES).encode("utf-8-sig")),
        ("log.jsonl", "\n".join(LINES).encode("utf-16")),
        ("log.jsonl.gz", gzip.compress("\n".join(LINES).encode())),
        ("log.json", json.dumps(CHATS, indent=2).encode()),
        ("log.json", json.dumps(CHATS).encode()),
        ("log.json", "\n".join(json.dumps(chat, indent=2) for chat in CHATS).encode()),
        ("log.json", f"// Monday\n[{','.join(LINES)},]".encode()),
        ("log.csv", "\n".join(["chat_id,role,content", *(f"{name},assistant,Größe: ミ" for name in "abc")]).encode()),
    ],
    ids=range(8),
)
def test_files_as_they_are_saved(tmp_path, name, content, in_chunks):
    (tmp_path / name).write_bytes(content)
    assert [(chat.id, *chat.replies) for chat in load_chats(tmp_path / name)] == [(id, "Größe: ミ") for id in "abc"]


@pytest.mark.parametrize("place", range(3))
def test_a_line_truncated_anywhere_is_reported_and_the_others_are_read(tmp_path, place, in_chunks):
    for length in range(1, len(LINES[0].encode()), 3):
        lines = [line.encode()[: length if at == place else None] for at, line in enumerate(LINES)]
        (tmp_path / "log.jsonl").write_bytes(b"\n".join(lines))
        with pytest.warns(UserWarning, match=f"^[^\n]*log.jsonl, line {place + 1}: [^\n]*truncated.$"):
            chats = load_chats(tmp_path / "log.jsonl")
        assert [(chat.id, *chat.replies) for chat in chats] == [(id, "Größe: ミ") for id in "abc" if id != "abc"[place]]


def test_a_truncated_list_keeps_its_whole_chats(tmp_path):
    (tmp_path / "log.json").write_text(json.dumps(CHATS, indent=2)[:-40])
    with pytest.warns(UserWarning, match="truncated"):
        assert [chat.id for chat in load_chats(tmp_path / "log.json")] == ["a", "b"]


def test_a_log_is_not_held_in_memory(tmp_path):
    chats = [{"id": number, "messages": [user("Any rye?"), bot("Gone. " * 5000)]} for number in range(300)]
    (tmp_path / "log.json").write_text(json.dumps(chats))
    tracemalloc.start()
    try:
        with Log([tmp_path / "log.json"]) as log:
            assert sum(1 for _ in log.chats()) == 300
        assert tracemalloc.get_traced_memory()[1] < (tmp_path / "log.json").stat().st_size / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "no chat has a reply"),
        ([{"messages": MESSAGES}, {"text": "Hi"}], "line 2: this is not a chat"),
        ([{"messages": [{"role": "narrator", "content": "Rain."}]}], "line 1: message 1: the speaker is 'narrator'"),
        ([{"messages": [{"role": "assistant", "utterance": "Hi"}]}], "line 1: message 1: it has no"),
        ([{"messages": "Hi"}], "not a list"),
        ([{"resourceSpans": 7}], "unexpected shape"),
    ],
)
def test_what_is_no_log_is_refused_with_its_place(load, lines, message):
    with pytest.raises(InputError, match=f"log.jsonl.*{message}"):
        load(*lines)
