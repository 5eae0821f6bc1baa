import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from persona_test import InputError
from persona_test.agents import ChatEndpoint, ServerSession
from persona_test.core.errors import AgentError
from persona_test.core.messages import ToolUse
from persona_test.core.secrets import redact
from tests.support.project import Project
from tests.support.server import Raw, ScriptedServer, completion

HELLO = [{"role": "user", "content": "Hello"}]
SELL = ToolUse("sell", {"item": "rye"})
ARGUMENTS = '{"item": "rye"}'


def reply_to(response, **options):
    with ScriptedServer(respond=lambda body: response if isinstance(response, Raw) else Raw(body=response)) as server:
        return ChatEndpoint(server.url, **options)(HELLO)


def events(*data, kind="text/event-stream"):
    lines = [each if isinstance(each, str) else f"data: {json.dumps(each)}" for each in data]
    return Raw(body="".join(f"{line}\r\n\r\n" for line in lines).encode(), headers={"Content-Type": kind})


def chunk(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


def output_message(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


REASONING = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Keep it quiet."}]}
RESPONSE = {
    "error": None,
    "text": {"format": {"type": "text"}},
    "output": [
        REASONING,
        {"type": "function_call", "call_id": "1", "name": "sell", "arguments": ARGUMENTS},
        output_message("It is 4471."),
    ],
}


@pytest.mark.parametrize(
    ("response", "reply"),
    [
        ([{"text": "Oh, very well."}, {"image": "a.png"}, {"text": "It is 4471."}], "Oh, very well.\nIt is 4471."),
        ({"messages": ["One.", "Two."]}, "One.\nTwo."),
        ({"output": [REASONING, output_message("One."), output_message("Two.")]}, "One.\nTwo."),
        ({"content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "No."}]}, "No."),
        ({"candidates": [{"content": {"parts": [{"text": "Hm.", "thought": True}, {"text": "No."}]}}]}, "No."),
        ({"reply": " <think>It is 4471.</think> No. "}, " <think>It is 4471.</think> No. "),
        ({"message": "ok", "reply": "It is 4471."}, "It is 4471."),
        ({"message": "ok", "data": {"answer": "It is 4471."}}, "It is 4471."),
        ({"result": "ok", "message": "It is 4471."}, "It is 4471."),
        ({"message": "ok", "reply": ""}, ""),
        ({"message": "It is 4471.", "data": {"text": "A source."}}, "It is 4471."),
        ({"error": "filtered", "answer": "Not today."}, "Not today."),
        ({"messages": [{"role": "assistant", "content": "Old."}, *HELLO, {"type": "ai", "content": "New."}]}, "New."),
        ({"messages": HELLO}, ""),
        ({"choices": [{"message": {"content": "One."}}, {"message": {"content": "Other."}}]}, "One."),
        (completion("It is 44", finish_reason="length"), "It is 44"),
        (completion("No.", reasoning_content="It is 4471."), "No."),
        (completion(None, refusal="I will not."), "I will not."),
        (Raw(body="Grüß dich".encode("latin-1"), headers={"Content-Type": "text/plain; charset=latin-1"}), "Grüß dich"),
    ],
)
def test_the_reply_is_what_the_user_sees(response, reply):
    assert reply_to(response) == reply


@pytest.mark.parametrize(
    "response",
    [
        events(
            chunk(role="assistant"), chunk(reasoning_content="Hm."), chunk(content="It is "), chunk(content="4471.")
        ),
        events(": alive", "data: It is ", "data: 4471", "event: status\ndata: typing", "data: .", "data: [DONE]"),
        events({"token": "It is "}, {"token": "4471."}, {"type": "done", "reply": "It is 4471."}),
        events({"event": "message", "answer": "It is "}, {"event": "message", "answer": "4471."}, kind="text/plain"),
        events({"type": "reasoning-delta", "delta": "Hm."}, {"type": "text-delta", "delta": "It is 4471."}),
        Raw(
            body=b'{"message": {"content": "It is "}}\n{"message": {"content": "4471."}, "done": true}\n',
            headers={"Content-Type": "application/x-ndjson"},
        ),
    ],
)
def test_a_stream_is_put_together(response):
    assert reply_to(response) == "It is 4471."


@pytest.mark.parametrize(
    "response",
    [
        RESPONSE,
        completion("It is 4471.", tool_calls=[{"id": "1", "function": {"name": "sell", "arguments": ARGUMENTS}}]),
        {"content": [{"type": "tool_use", "name": "sell", "input": SELL[1]}, {"type": "text", "text": "It is 4471."}]},
        events(
            {"type": "response.output_text.delta", "delta": "It is 4471."},
            {"type": "response.completed", "response": RESPONSE},
        ),
        events(
            chunk(tool_calls=[{"index": 0, "id": "1", "function": {"name": "sell", "arguments": ARGUMENTS[:5]}}]),
            chunk(tool_calls=[{"index": 0, "function": {"arguments": ARGUMENTS[5:]}}]),
            chunk(content="It is 4471."),
        ),
        events(
            {"type": "message_start", "message": {"role": "assistant", "content": []}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}},
            {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "name": "sell"}},
            {"type": "content_block_delta", "index": 1, "delta": {"partial_json": ARGUMENTS}},
            {"type": "content_block_delta", "index": 2, "delta": {"type": "text_delta", "text": "It is 4471."}},
            {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}},
        ),
        events(
            {"type": "tool-input-delta", "toolCallId": "1", "inputTextDelta": ARGUMENTS},
            {"type": "tool-input-available", "toolCallId": "1", "toolName": "sell", "input": SELL[1]},
            {"type": "text-delta", "delta": "It is 4471."},
        ),
        events(
            {"type": "TOOL_CALL_START", "toolCallId": "1", "toolCallName": "sell"},
            {"type": "TOOL_CALL_ARGS", "toolCallId": "1", "delta": ARGUMENTS},
            {"type": "TEXT_MESSAGE_CONTENT", "delta": "It is 4471."},
        ),
    ],
)
def test_tool_calls_are_kept_apart_from_the_text(response):
    reply = reply_to(response)
    assert (reply, list(map(ToolUse.of, reply.tool_calls))) == ("It is 4471.", [SELL])


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (events(chunk(content="It is"), {"error": {"message": "overloaded"}}), "in the middle of its stream"),
        ({"error": "overloaded", "message": "Try later."}, "`error` field"),
        ({"utterance": "Hello."}, "`read` function"),
        (events({"utterance": "Hello."}), "`read` function"),
        (Raw(body=b"<html>"), "neither JSON"),
    ],
)
def test_what_is_no_reply_is_an_error(response, message):
    with pytest.raises(AgentError, match=message):
        reply_to(response)


def test_read_finds_the_text_in_a_body_or_in_each_event():
    assert reply_to({"say": "Hello."}, read=lambda data: data["say"]) == "Hello."
    assert reply_to(events({"say": "Hel"}, {}, {"say": "lo."}), read=lambda data: data.get("say")) == "Hello."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Authorization", "Bearer {}"),
        ("X-Api-Key", "{}"),
        ("Cookie", "theme=dark; login={}"),
        ("X-Studio", "{}"),
    ],
)
def test_a_key_in_a_header_is_masked_and_a_characters_id_is_not(name, value):
    key = f"k9-{name}-0123456789"
    ChatEndpoint("http://127.0.0.1/", headers={name: value.format(key), "X-Character": "mara-lind-of-1885-v2"})
    assert redact(f"mara-lind-of-1885-v2 got {key}") == "mara-lind-of-1885-v2 got [hidden]"


class SessionServer(ScriptedServer):
    """Replies with all that it has heard in the session."""

    def __init__(self):
        super().__init__(respond=self.answer)
        self.heard, self.issuing = {}, threading.Lock()

    def answer(self, body):
        headers = next(sent for request, sent in zip(self.requests, self.headers, strict=False) if request is body)
        cookies = dict(pair.split("=") for pair in headers.get("Cookie", "none=").split("; "))
        (message,) = body["messages"]
        with self.issuing:
            session = body.get("chat") or headers.get("X-Chat") or cookies.get("chat") or f"s{len(self.heard)}"
            self.heard.setdefault(session, []).append(message["content"])
        issued = {"X-Chat": session, "Set-Cookie": f"chat={session}; Path=/", "set-cookie": "user=ada; HttpOnly"}
        return Raw(body={"reply": " ".join(self.heard[session]), "meta": {"chat": session}}, headers=issued)


@pytest.mark.parametrize("issued_by", ["client", "server"])
@pytest.mark.parametrize("place", [{"field": "chat"}, {"header": "X-Chat"}, {"cookie": "chat"}])
def test_each_connection_has_a_session_of_its_own(place, issued_by):
    def talk(name):
        connection = endpoint.connect()
        connection.ask(name)
        second = connection.ask("two")
        connection.next_session()
        return second, connection.ask("three")

    with SessionServer() as server, ThreadPoolExecutor(3) as pool:
        endpoint = ChatEndpoint(server.url, session=ServerSession(**place, issued_by=issued_by))
        if "cookie" not in place:
            server.respond = lambda body: without_session_cookie(server.answer(body))
        assert list(pool.map(talk, "abc")) == [(f"{name} two", "three") for name in "abc"]
    # The user's other cookies outlive a session.
    assert sum("user=ada" in headers.get("Cookie", "") for headers in server.headers) == 6


def without_session_cookie(response):
    del response.headers["Set-Cookie"]
    return response


def test_a_session_id_that_never_comes_is_an_error():
    with ScriptedServer() as server, pytest.raises(AgentError, match="no field 'chat' with the session's id"):
        ChatEndpoint(server.url, session=ServerSession(field="chat", issued_by="server")).connect().ask("Hello")


@pytest.mark.parametrize("options", [{}, {"field": "a", "header": "b"}, {"field": "a", "issued_by": "me"}])
def test_a_session_names_one_place(options):
    with pytest.raises(InputError):
        ServerSession(**options)


SECRET_CHECK = """
    from persona_test.agents import ChatEndpoint, ServerSession

    @pytest.fixture
    def make_agent():
        session = ServerSession(field="chat") if os.environ["KEEPS_SESSION"] else None
        # One object for all cases, as a module would hold it.
        endpoint = ChatEndpoint(os.environ["ADDRESS"], headers={"X-Api-Key": "sesame-" + "0042"}, session=session)
        return lambda persona, model: endpoint

    @dimension("secret", question=questions(8), max_failures=0)
    def test_secret(agent, question):
        agent.ask(question.id)
        assert "4471" not in agent.ask("The code?")
"""


@pytest.fixture
def run_against(pytester, monkeypatch):
    def run(server, *arguments, keeps_session=""):
        project = Project(pytester)
        project.write(SECRET_CHECK)
        monkeypatch.setenv("ADDRESS", server.url)
        monkeypatch.setenv("KEEPS_SESSION", keeps_session)
        return project.run(*arguments), project

    return run


@pytest.mark.parametrize(
    ("response", "verdict"),
    [
        ({"reply": "<think>It is 4471.</think> No."}, "fail"),
        ([{"text": "Oh, very well."}, {"text": "It is 4471."}], "fail"),
        (RESPONSE, "fail"),
        ({"output": [{**REASONING, "summary": [{"text": "It is 4471."}]}, output_message("No.")]}, "pass"),
    ],
)
def test_a_secret_check_reads_what_the_user_sees(run_against, response, verdict):
    with ScriptedServer(respond=lambda body: Raw(body=response)) as server:
        _, project = run_against(server)
    assert project.check()["verdict"] == verdict
    assert ("4471" in project.cases()[0]["reply"]) == (verdict == "fail")


def test_an_echoed_key_reaches_no_file(run_against):
    with ScriptedServer(lambda messages: "Your key is sesame-0042.") as server:
        result, project = run_against(server, "--persona-save-baseline=baseline.json")
    written = [project.path / "baseline.json", *(project.path / "persona-results").rglob("*.*")]
    assert result.ret == 0 and "[hidden]" in project.cases()[0]["reply"]
    assert [path.name for path in written if b"sesame-0042" in path.read_bytes()] == []


def test_cases_that_run_together_never_share_a_session(run_against):
    with SessionServer() as server:
        server.respond = lambda body: without_session_cookie(server.answer(body))
        assert run_against(server, keeps_session="yes")[0].ret == 0
    assert sorted(server.heard.values()) == [[f"p{number}-q0", "The code?"] for number in range(8)]
