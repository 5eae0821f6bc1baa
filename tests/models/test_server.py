"""The route to OpenAI-compatible servers, and the retry policy."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from email.utils import formatdate

import pytest

from persona_test.core.errors import ContentFiltered, FatalModelError, InputError, ModelError, RequestRejected
from persona_test.models import ModelPool, PromptTooLong, TryAgain, open_model
from persona_test.models._throttle import Limiter, Throttle
from persona_test.models.http import MAX_REPLY_BYTES
from persona_test.models.remote import error_in
from tests.support.scripted import shown_by_pytest
from tests.support.server import Raw, ScriptedServer, completion, error, in_turn

KEY = "sk-loopback-0123456789abcdef"
HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture
def server():
    with ScriptedServer(lambda messages: "Hello") as server:
        yield server


@pytest.fixture
def pool(tmp_path):
    with ModelPool(cache_dir=tmp_path, concurrency=16) as pool:
        yield pool


def ask_all(model, count, threads=16):
    with ThreadPoolExecutor(threads) as executor:
        return list(executor.map(lambda n: model([{"role": "user", "content": str(n)}]), range(count)))


def test_the_request_follows_the_protocol_on_one_connection(server, pool):
    model = pool.model(f"org/name@2@{server.url}/v1/?api-version=1#tag")
    assert model([{"role": "user", "content": "Zoë 李 🙂"}]) == model(HI, stop=["\n"]) == "Hello"
    assert server.requests[1] == {
        "model": "org/name@2",
        "messages": HI,
        "temperature": 0,
        "max_tokens": 512,
        "stop": ["\n"],
    }
    assert server.paths[0] == "/v1/chat/completions?api-version=1"
    assert len(server.connections) == 1
    assert (pool.usage()["input_tokens"], pool.usage()["output_tokens"], pool.usage()["cost"]) == (20, 4, None)


def test_only_our_own_key_is_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-provider-0123456789")
    open_model(server.model, cache="off")(HI)
    monkeypatch.setenv("PERSONA_API_KEY", f"{KEY}\n")
    open_model(server.model, cache="off")(HI)
    assert [headers["Authorization"] for headers in server.headers] == [None, f"Bearer {KEY}"]


def test_a_proxy_is_used_except_for_loopback(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//me:secret@"))
    monkeypatch.setenv("no_proxy", "other.invalid")
    far = server.url.replace("127.0.0.1", "0.0.0.0")  # The same server, by a name that is not loopback's.
    open_model(f"m@{far}/v1", cache="off")(HI)
    open_model(server.model, cache="off")(HI)
    assert server.paths == [f"{far}/v1/chat/completions", "/v1/chat/completions"]
    assert server.headers[0]["Proxy-Authorization"] == "Basic bWU6c2VjcmV0"


@pytest.mark.parametrize(
    "name",
    [
        "http://127.0.0.1:1/v1",
        "m@127.0.0.1:1/v1",
        "m@ftp://127.0.0.1",
        "m@http://127.0.0.1:port",
        "m@http://127.0.0.1,b",
    ],
)
def test_a_malformed_name_shows_the_right_form(pool, name):
    with pytest.raises(InputError, match="NAME@http://HOST:PORT/v1"):
        pool.model(name)


@pytest.mark.parametrize("name", ["m@http://me:hunter2@127.0.0.1/v1", "m@http://127.0.0.1/v1?api_key=hunter2"])
def test_a_key_in_the_address_is_refused_and_not_shown(pool, name):
    with pytest.raises(InputError, match="PERSONA_API_KEY") as caught:
        pool.model(name)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "fault",
    [
        error(500),
        error(503),
        error(408),
        error(429),
        error(429, headers={"Retry-After": "soon"}),
        error(200, code=502),
        Raw(status=502, body=b"<html>Bad gateway</html>"),
        Raw(drop_after=0),
        Raw(body=completion("Hel").body, drop_after=20),
        Raw(body=b'{"choices": [{"mess'),
        Raw(body=b"[" * 100_000),
        Raw(body={"choices": []}),
        Raw(body=[]),
        completion(7),
        completion("Hel", finish_reason="abort"),
    ],
)
def test_a_passing_fault_is_retried(server, pool, fault):
    server.reply = in_turn(fault, fault, "Hello")
    assert pool.model(server.model)(HI) == "Hello"
    assert len(server.requests) == 3


@pytest.mark.parametrize("fault", [Raw(stall=60), Raw(body=b" " * 10_000, trickle=0.02)])
def test_a_stall_or_trickle_times_out(server, pool, fault, monkeypatch):
    monkeypatch.setenv("PERSONA_CALL_TIMEOUT", "0.1")
    server.reply = lambda messages: fault
    with pytest.raises(ModelError, match=r"PERSONA_CALL_TIMEOUT.*try 3"):
        pool.model(server.model)(HI)


@pytest.mark.parametrize(
    ("response", "said", "kind"),
    [
        (completion("Well", finish_reason="content_filter"), "content filter", ContentFiltered),
        (error(400, "It triggered the content management policy"), "400", ContentFiltered),
        (error(403, "Your input was flagged"), "403", ContentFiltered),
        (error(400, "Odd prompt"), "400: Odd prompt", RequestRejected),
        (Raw(body=b" " * (MAX_REPLY_BYTES + 1)), "exceeds 8 MiB", ModelError),
    ],
)
def test_what_would_fail_again_is_one_error_and_the_next_call_goes_on(server, pool, response, said, kind):
    server.reply = in_turn(response, "Hello")
    with pytest.raises(ModelError, match=said) as caught:
        pool.model(server.model)(HI)
    assert (type(caught.value), len(server.requests)) == (kind, 1)
    assert pool.model(server.model)(HI) == "Hello"


@pytest.mark.parametrize(
    "response",
    [
        completion([{"type": "thinking", "thinking": "B"}, {"type": "text", "text": "No."}]),
        completion(None, refusal="No."),
        Raw(body={"choices": [{"message": {"content": "No."}}], "usage": None}),
    ],
)
def test_other_shapes_of_a_reply_are_read(server, pool, response):
    server.reply = lambda messages: response
    assert pool.model(server.model)(HI) == "No."


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (error(401), "PERSONA_API_KEY"),
        (error(429, code="insufficient_quota"), "quota"),
        (error(402), "credit"),
        (error(404), "/v1"),
        (Raw(status=307, headers={"Location": "/elsewhere"}), "address"),
        (error(429, headers={"Retry-After": "3600"}), "3600 s"),
    ],
)
def test_a_lasting_failure_stops_all_later_calls(server, pool, response, said):
    server.reply = lambda messages: response
    for _ in range(2):
        with pytest.raises(FatalModelError, match=said):
            pool.model(server.model)(HI)
    assert len(server.requests) == 1


def test_an_echoed_key_is_in_no_error_reply_or_cache(server, pool, tmp_path, monkeypatch):
    monkeypatch.setenv("PERSONA_API_KEY", KEY)
    server.reply = in_turn(f"You sent {KEY}", error(400, f"context length, {KEY}"), error(401, f"Bad key {KEY}"))
    model = pool.model(server.model)
    assert model(HI) == f"You sent {KEY}", "a check sees what was said"
    for limit, kind in [(1, PromptTooLong), (2, FatalModelError)]:
        with pytest.raises(kind, match="hidden") as caught:
            model(HI, max_tokens=limit)
        assert KEY not in shown_by_pytest(caught)
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_retry_after_is_waited_out(server, pool):
    server.reply = in_turn(error(429, headers={"Retry-After": "0.5"}), "Hello", times=(times := []))
    pool.model(server.model)(HI)
    assert times[1] - times[0] >= 0.5


def test_retry_after_as_seconds_milliseconds_or_a_date():
    def seconds(headers):
        return error_in("m", 429, "", headers, "").retry_after

    assert seconds({"Retry-After": "2"}) == 2
    assert seconds({"Retry-After": "2", "retry-after-ms": "1500"}) == 1.5
    assert seconds({"retry-after": formatdate(time.time() + 100, usegmt=True)}) == pytest.approx(100, abs=20)
    assert seconds({"Retry-After": "inf"}) is None


def test_a_dead_server_stops_the_run_after_waits_of_seconds(server, pool, monkeypatch):
    server.__exit__()
    with pytest.raises(FatalModelError, match=r"Cannot reach.*try 8"):
        pool.model(server.model)(HI)
    monkeypatch.delenv("PERSONA_RETRY_WAIT")
    throttle = Throttle(1, None, None)
    assert 4 < sum(throttle.backoff(TryAgain("", cause="unreachable"), n) for n in range(7)) < 10


def test_a_busy_server_answers_every_call_in_the_end(server, pool):
    server.reply = lambda messages: error(429) if server.open > 3 else Raw(body=completion("Hello").body, stall=0.02)
    assert ask_all(pool.model(server.model), 80) == ["Hello"] * 80


def test_calls_that_are_rate_limited_together_halve_the_width_once_and_it_recovers():
    limiter = Limiter(8, threading.Event())
    with pytest.raises(TryAgain), ExitStack() as calls:
        for _ in range(8):
            calls.enter_context(limiter.slot(adapts=True))
        raise TryAgain("Busy.", cause="rate limit")
    assert limiter._width == 4
    for _ in range(20):
        with limiter.slot(adapts=True):
            pass
    assert limiter._width == 8


def test_concurrency_holds_across_threads_and_models(server):
    full = threading.Event()
    server.latency, server.reply = 0.02, lambda messages: str(full.set() if server.open == 4 else full.wait(30))
    with ModelPool(cache_mode="off", concurrency=4) as pool, ThreadPoolExecutor(2) as executor:
        list(executor.map(lambda name: ask_all(pool.model(name), 12), [server.model, f"other@{server.url}"]))
    assert server.peak == 4


def test_stop_ends_the_waits(server, pool):
    server.reply = lambda messages: pool.stop() or error(429, headers={"Retry-After": "100"})
    with pytest.raises(FatalModelError, match="stopped"):
        pool.model(server.model)(HI)


def test_our_default_temperature_is_dropped_and_the_users_is_an_error(server, pool, tmp_path):
    server.respond = lambda body: error(400, "Unsupported value: 'temperature'") if "temperature" in body else "Hello"
    assert ask_all(pool.model(server.model), 3, threads=1) == ["Hello"] * 3
    assert (len(server.requests), pool.usage()["dropped_settings"]) == (4, ["temperature"])
    with ModelPool(cache_dir=tmp_path, cache_mode="replay") as replay:
        ask_all(replay.model(server.model), 3)
        assert replay.usage()["dropped_settings"] == ["temperature"]
    with pytest.raises(RequestRejected, match="remove the setting temperature"):
        pool.model(server.model)([{"role": "user", "content": "0"}], temperature=0)
    with ModelPool(cache_mode="off", settings={"temperature": 0}) as run, pytest.raises(FatalModelError):
        run.model(server.model)(HI)


def test_the_token_limit_is_renamed_and_never_dropped(server, pool):
    rejection = error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server.respond = lambda body: rejection if "max_tokens" in body else "Hello"
    pool.model(server.model)(HI)
    assert server.requests[1]["max_completion_tokens"] == 512


def test_a_rejected_system_role_moves_into_the_first_user_turn(server, pool):
    server.reply = lambda messages: error(400, "System role not supported") if len(messages) > 1 else "Hello"
    pool.model(server.model)([{"role": "system", "content": "You are Ann."}, *HI])
    assert server.requests[1]["messages"] == [{"role": "user", "content": "You are Ann.\n\nHi"}]


def test_replicas_share_the_calls_and_cover_for_each_other(server, monkeypatch):
    monkeypatch.setenv("PERSONA_RETRIES", "0")
    with ScriptedServer(lambda messages: "Hello") as second, ScriptedServer(lambda messages: error(503)) as sick:
        model = open_model(f"m@{server.url}/v1,{second.url}/v1,{sick.url}/v1", cache="off")
        assert ask_all(model, 10, threads=1) == ["Hello"] * 10
        assert [len(each.requests) for each in (server, second, sick)] == [5, 5, 1]
    assert ask_all(model, 10) == ["Hello"] * 10
    assert len(server.requests) == 15
