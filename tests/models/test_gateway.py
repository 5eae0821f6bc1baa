"""`model.base_url` forwards what a client sent, returns what the provider answered, and records both."""

import json
import os
import shutil
import threading
from pathlib import Path

import httpx
import openai
import pytest

from persona_test.core.context import CaseContext, outside_cases
from persona_test.core.errors import ContentFiltered, CostLimitReached, FatalModelError, PromptTooLong, RequestRejected
from persona_test.core.events import Call, FailedCall
from persona_test.models import ModelPool, Reply
from tests.support.scripted import ScriptedBackend, pool_of
from tests.support.server import (
    Raw,
    ScriptedServer,
    chunk,
    completion,
    error,
    event_stream,
    in_turn,
    response_of,
)

HI = [{"role": "user", "content": "Hi"}]
PROMPTS = {
    "chat/completions": {"messages": HI},
    "responses": {"input": "Hi"},
    "messages": {"messages": HI, "max_tokens": 9},
}
every_api = pytest.mark.parametrize("api", PROMPTS)


@pytest.fixture
def server():
    with ScriptedServer(lambda messages: "Good day.") as server:
        yield server


@pytest.fixture
def pool(tmp_path):
    with ModelPool(cache_dir=tmp_path) as pool:
        yield pool


@pytest.fixture
def model(server, pool):
    return in_a_case(pool.model(server.model))


def in_a_case(model, **options):
    return model.bound_to(CaseContext(**options))


def post(to, api="chat/completions", headers=None, **body):
    body = {"model": to.name, **PROMPTS.get(api, {}), **body}
    with httpx.Client(trust_env=False, verify=False) as client:
        return client.post(f"{to.base_url}/{api}", json=body, headers=headers, timeout=60)


def failures(model):
    return [event.error for event in model.case.events if isinstance(event, FailedCall)]


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_nothing_is_added_to_a_request_and_a_replay_gives_the_same_bytes(server, tmp_path, api, stream):
    sent, answers = {**PROMPTS[api], "stream": stream, "user": "u1", "vendor_field": {"a": None}}, []
    for mode in ("auto", "replay"):
        with ModelPool(cache_dir=tmp_path, cache_mode=mode, settings={"top_p": 0.5}, prices=(1, 2)) as pool:
            model = in_a_case(pool.model(server.model), defaults={"max_tokens": 60})
            answers.append(post(model, api, **sent).content)
            (call,) = model.case.events
            assert (call.messages, call.reply, call.cached) == (HI, "Good day.", mode == "replay")
            assert pool.has_asked(model.name) and "--persona-setting does not apply" in pool.warnings[0]
    assert answers[0] == answers[1]
    assert (server.requests, server.paths) == ([{**sent, "model": "scripted"}], [f"/v1/{api}"])


@pytest.mark.parametrize(
    "response",
    [
        completion("<thinking>Be brief.</thinking><answer>Yes</answer>"),
        completion("Yes", reasoning_content="Hm."),
        completion(None, refusal="No."),
        completion(""),
        completion("Y", finish_reason="length"),
        completion("", finish_reason="length"),
        completion(None, tool_calls=[{"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}]),
    ],
)
def test_an_answer_arrives_as_it_came(server, model, response):
    server.reply = lambda messages: response
    assert post(model, max_tokens=1).json() == response.body
    assert ([type(event) for event in model.case.events], len(server.requests)) == ([Call], 1)


def test_the_transcript_holds_the_message_and_the_tools_of_each_api(server, model):
    reasoning = {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hide 4471."}]}
    used = {"type": "tool_use", "id": "c1", "name": "knock", "input": {}}
    server.reply = in_turn(
        response_of(
            reasoning, "Hello.", {"type": "function_call", "call_id": "c1", "name": "knock", "arguments": "[2]"}
        ),
        event_stream(
            {"type": "content_block_start", "index": 0, "content_block": used},
            *({"type": "content_block_delta", "index": 0, "delta": {"partial_json": part}} for part in ("[", "2]")),
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        ),
        event_stream(
            chunk(tool_calls=[{"index": 0, "id": "c1", "function": {"name": "knock", "arguments": "["}}]),
            chunk("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": "2]"}}]),
        ),
    )
    post(model, "responses", instructions="Be Ann.")
    post(model, "messages", system="Be Ann.", stream=True)
    post(model, stream=True)
    knock = {"id": "c1", "type": "function", "function": {"name": "knock", "arguments": "[2]"}}
    assert [call.tool_calls for call in model.case.events] == [(knock,)] * 3
    assert [call.reply for call in model.case.events] == ["Hello.", "", ""]
    assert [call.messages[0] for call in model.case.events[:2]] == [{"role": "system", "content": "Be Ann."}] * 2


def test_a_request_without_a_temperature_samples(server, model):
    for settings in ({}, {}, {"temperature": 0}, {"temperature": 0, "user": "another"}):
        post(model, **settings)
    assert [call.cached for call in model.case.events] == [False, False, False, True]


def test_the_clients_headers_are_forwarded_but_not_its_key(server, model, monkeypatch):
    monkeypatch.setenv("PERSONA_API_KEY", "sk-ours-0123456789")
    theirs = {"Authorization": "Bearer theirs", "x-api-key": "theirs", "X-Title": "Bakery"}
    for beta in ("a", "b"):
        post(model, "messages", {**theirs, "anthropic-beta": beta}, temperature=0)
    assert [(each["anthropic-beta"], each["X-Title"]) for each in server.headers] == [("a", "Bakery"), ("b", "Bakery")]
    assert "theirs" not in str(server.headers[0]) and server.headers[0]["x-api-key"] == "sk-ours-0123456789"


@every_api
def test_another_name_is_asked_and_may_not_exist(server, pool, model, api):
    missing = error(404, "The model `gone` does not exist", code="model_not_found")
    server.respond = lambda body: missing if body["model"] == "gone" else body["model"]
    answer = post(model, api, model="gone")
    assert (answer.status_code, answer.json()) == (404, missing.body)
    assert [post(model, api, model=name).status_code for name in ("spare", "scripted")] == [200, 200]
    assert [type(failure) for failure in failures(model)] == [RequestRejected]
    assert [call.reply for call in model.case.events[1:]] == ["spare", "scripted"]
    assert not pool.has_asked(model.name)


def test_embeddings_are_cached_and_priced(server, tmp_path):
    with ModelPool(cache_dir=tmp_path, prices=(1000, 1000)) as pool:
        client = openai.OpenAI(base_url=pool.model(server.model).base_url, api_key="unused")
        vectors = [client.embeddings.create(model="small", input="Hi").data[0].embedding for _ in range(2)]
        assert (vectors, len(server.requests)) == ([[0.5, 0.25]] * 2, 1)
        assert pool.usage()["input_tokens"] == 10 and pool.usage()["cost"] >= 0.01


@pytest.mark.parametrize("api", ["moderations", "messages/count_tokens"])
def test_a_guardrails_free_calls_are_forwarded_without_a_model_or_a_cost(server, api):
    server.respond = lambda body: Raw(body={"results": [{"flagged": True}]})
    with ModelPool(cache_mode="off", prices=(1, 1), max_cost=0) as pool:
        answer = httpx.post(f"{pool.model(server.model).base_url}/{api}", json={"input": "Hi"}, trust_env=False)
        assert (answer.json(), pool.usage()["cost"]) == ({"results": [{"flagged": True}]}, 0)
    assert (server.requests, server.paths) == ([{"input": "Hi"}], [f"/v1/{api}"])


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (error(400, "Unsupported value: 'temperature'"), RequestRejected),
        (error(400, "The prompt was filtered", code="content_filter"), ContentFiltered),
        (completion("", finish_reason="content_filter"), ContentFiltered),
        (error(400, "This model's maximum context length is 8 tokens."), PromptTooLong),
    ],
)
def test_a_rejection_goes_to_the_client_once_and_replays(server, tmp_path, response, kind):
    server.reply = lambda messages: response
    for mode in ("auto", "replay"):
        with ModelPool(cache_dir=tmp_path, cache_mode=mode) as pool:
            model = in_a_case(pool.model(server.model))
            answer = post(model, temperature=0)
        assert (answer.status_code, answer.json()) == (response.status, response.body)
        assert [type(failure) for failure in failures(model)] == [kind]
    assert len(server.requests) == 1


def test_a_server_error_is_retried_by_the_gateway_alone_and_is_no_rejection(server, model):
    server.reply = in_turn(error(503), "Good day.", error(503, "Down."))
    client = openai.OpenAI(base_url=model.base_url, api_key="unused")
    assert client.chat.completions.create(model=model.name, messages=HI).choices[0].message.content == "Good day."
    with pytest.raises(openai.InternalServerError) as caught:
        client.chat.completions.create(model=model.name, messages=HI)
    assert (caught.value.status_code, caught.value.body["message"], len(server.requests)) == (503, "Down.", 2 + 8)
    (failure,) = failures(model)
    assert not isinstance(failure, RequestRejected)


@pytest.mark.parametrize("response", [error(401), error(400, "Your credit balance is too low")])
@pytest.mark.parametrize("name", ["scripted", "spare"])
def test_our_own_key_or_credit_is_fatal_for_any_name(server, model, response, name):
    server.reply = lambda messages: response
    assert post(model, "messages", model=name).status_code == response.status
    assert [type(failure) for failure in failures(model)] == [FatalModelError]


def test_the_cost_limit_holds_without_a_token_limit(server):
    for limit, status in [(1, 200), (0.001, 502)]:
        with ModelPool(cache_mode="off", prices=(1, 1), max_cost=limit) as pool:
            model = in_a_case(pool.model(server.model))
            assert post(model).status_code == status
    assert ([type(failure) for failure in failures(model)], len(server.requests)) == ([CostLimitReached], 1)


def test_a_stream_arrives_while_it_is_written_and_is_recorded_before_it_ends(server, model):
    first_was_read, waits = threading.Event(), []
    events = chunk(content="Good"), lambda: waits.append(first_was_read.wait(30)), chunk(content=" day."), chunk("stop")
    server.reply = lambda messages: event_stream(*events, "[DONE]")
    client = openai.OpenAI(base_url=model.base_url, api_key="unused")
    stream = client.chat.completions.create(model=model.name, messages=HI, stream=True)
    assert next(stream).choices[0].delta.content == "Good"
    assert model.case.state.running_calls
    first_was_read.set()
    assert next(piece for piece in stream if piece.choices[0].finish_reason)
    assert (waits, [call.reply for call in model.case.events]) == ([True], ["Good day."])
    assert not model.case.state.running_calls


def test_a_stream_is_retried_only_until_the_client_has_a_part_of_it(server, model):
    broken = event_stream(chunk(content="Good"))
    broken.drop_after = 1
    server.reply = in_turn(event_stream({"error": {"message": "Overloaded"}}), "Good day.", broken)
    assert "Overloaded" not in post(model, stream=True).text and not failures(model)
    with pytest.raises(httpx.RemoteProtocolError):
        post(model, stream=True)
    (failure,) = failures(model)
    assert (isinstance(failure, RequestRejected), len(server.requests)) == (False, 3)


def test_a_stream_that_ends_early_is_a_failure_and_is_not_cached(server, model):
    server.reply = in_turn(event_stream(chunk(content="Good")), "Good day.")
    assert [post(model, stream=True, temperature=0).text.count("[DONE]") for _ in range(2)] == [0, 1]
    assert [type(event) for event in model.case.events] == [FailedCall, Call]


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_an_api_that_the_server_lacks_is_translated_and_replays(server, tmp_path, api):
    server.respond = lambda body: "Good day." if "/chat/" in server.paths[-1] else Raw(status=404, body=b"Not Found")
    for mode in ("auto", "replay"):
        with ModelPool(cache_dir=tmp_path, cache_mode=mode) as pool:
            model = in_a_case(pool.model(server.model))
            assert all("Good day." in post(model, api).text for _ in range(2))
            assert [call.reply for call in model.case.events] == ["Good day."] * 2
    assert server.paths == [f"/v1/{api}", *["/v1/chat/completions"] * 2]


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_translated_failure_is_recorded_once(api):
    def reply(messages):
        raise PromptTooLong("Too long.")

    with pool_of(ScriptedBackend(reply), cache_mode="off") as pool:
        model = in_a_case(pool.model("m"))
        assert post(model, api).json()["error"]["code"] == "context_length_exceeded"
        assert [type(failure) for failure in failures(model)] == [PromptTooLong]


def test_a_plugin_gets_the_clients_settings_and_its_text_is_not_altered():
    backend = ScriptedBackend(lambda messages: Reply(text="<think>Hm.</think> Ye", cut_off=True))
    with pool_of(backend, cache_mode="off") as pool:
        (choice,) = post(pool.model("m"), max_completion_tokens=4, top_p=0.5).json()["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("<think>Hm.</think> Ye", "length")
    assert [request.settings for request in backend.requests] == [{"max_tokens": 4, "top_p": 0.5}]


@pytest.mark.parametrize(
    ("api", "body", "remedy"),
    [
        ("embeddings", {"input": "Hi"}, "Use a server or a provider"),
        ("chat/completions", {"n": 2}, "Leave out `n`"),
        ("responses", {"previous_response_id": "r1"}, "Send the whole input"),
        ("audio/speech", {}, "only /chat/completions"),
    ],
)
def test_what_a_route_cannot_do_is_refused_with_the_remedy(api, body, remedy):
    with pool_of(ScriptedBackend(str), cache_mode="off") as pool:
        model = in_a_case(pool.model("m"))
        assert remedy in post(model, api, **body).json()["error"]["message"]
    (failure,) = failures(model)
    assert not isinstance(failure, RequestRejected)


def test_a_local_model_has_no_other_beside_it(pool, tmp_path):
    model = in_a_case(pool.model(f"hf:{tmp_path}"))
    answer = post(model, model="any")
    assert answer.status_code == 404 and "Send model=model.name" in answer.text


def test_a_get_is_ignored(model):
    root = model.base_url.rsplit("/", 2)[0]
    with httpx.Client(trust_env=False, verify=False) as client:
        assert [client.get(url).status_code for url in (f"{root}/", f"{model.base_url}/chat/completions")] == [404, 404]
        assert client.get(f"{model.base_url}/models").json()["data"][0]["id"] == model.name
    assert not model.case.events


def test_a_proxy_does_not_get_the_calls_to_the_gateway(server, monkeypatch):
    with ScriptedServer(lambda messages: "From the proxy.") as proxy:
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("NO_PROXY", "other.invalid")
        with ModelPool(cache_mode="off") as pool, httpx.Client() as made_first:
            answer = made_first.post(f"{pool.model(server.model).base_url}/chat/completions", json={"messages": HI})
        assert "Good day." in answer.text and os.environ["NO_PROXY"] == "other.invalid,127.0.0.1"
    assert not proxy.requests


def test_an_address_outlives_its_case(model):
    client = openai.OpenAI(base_url=model.base_url, api_key="unused")
    model.case.state.ended = True
    with outside_cases(CaseContext()) as running_test:
        client.chat.completions.create(model=model.name, messages=HI)
    assert (len(model.case.events), len(running_test.events)) == (0, 1)


@pytest.mark.parametrize("api", [*PROMPTS, "embeddings"])
def test_a_dry_run_counts_one_call_and_makes_none(server, tmp_path, api):
    with ModelPool(cache_dir=tmp_path, dry_run=True) as pool:
        assert post(pool.model(server.model), api, **{"input": "Hi"} if api == "embeddings" else {}).status_code == 200
        assert (pool.usage()["made"], server.requests) == (1, [])


@pytest.mark.parametrize(("settings", "text"), [({}, "Hello"), ({"temperature": 1}, "Zoë 李 🙂")])
def test_a_cache_of_an_earlier_release_replays_but_stands_in_for_no_live_call(server, tmp_path, settings, text):
    shutil.copytree(Path(__file__).parents[1] / "samples" / "v1" / "cache", tmp_path, dirs_exist_ok=True)
    for mode, expected in [("replay", text), ("use", "Good day.")]:
        with ModelPool(cache_dir=tmp_path, cache_mode=mode) as pool:
            model = in_a_case(pool.model(f"{server.model}#v1"))
            answer = json.loads(post(model, model="any", **settings).content)
        assert (answer["choices"][0]["message"]["content"], failures(model)) == (expected, [])
